// The front of a search, and what is told of it, wherever its scores came from.
#pragma once

#include "study/energy.hpp"
#include "study/report/sections.hpp"
#include "study/search/explorer.hpp"
#include "study/search/search.hpp"

namespace approxnn {

// What a search chooses among, and by which measures.
struct SearchTerms {
  // Refuses a multiplier without a cost. `costs_name` is what the user calls the file.
  SearchTerms(std::vector<Candidate> listed, const std::optional<Path>& costs,
              EnergyMeasure measure, const std::string& costs_name, const Warn& warn);

  SearchSpace space() const { return {layers.size(), static_cast<int>(candidates.size())}; }
  // Of one sample's inference, in `layers`.
  double energy_of(const Assignment& assignment) const;
  // `prefix` starts the names of both arguments.
  void require_usable(int64_t budget, int64_t seed, const char* prefix) const;

  std::vector<Candidate> candidates;
  EnergyModel energy_model;
  std::vector<PassProducts> layers;  // the forward passes that get a multiplier
  Metric metric;
};

struct Findings {
  // Both must outlive this. Each choice has a file, whose name ends in `extension`.
  Findings(const SearchTerms& terms, const Scored& scored, std::string extension);

  std::string file_of(size_t choice) const;
  // "57 assignments were scored, which is all"
  std::string extent(int64_t seed) const;
  // Writes the tables, and puts them in `page` with the figures.
  SearchResult write(const OutputFolder& folder, const std::string& notes, Page& page) const;

  std::vector<Assignment> front;
  Metric test_metric;
  // For the caller to fill in. The test data is used for `tests`, and nowhere before.
  std::vector<double> tests;  // of each choice, and last of the exact model
  double exact_validation = NAN;

 private:
  TextTable table() const;
  std::vector<Figure> figures() const;
  double validation_of(const Assignment& assignment) const;
  // NaN unless all layers have one multiplier.
  double uniform_energy(const Assignment& assignment) const;
  Record record_of(const Assignment& assignment) const;

  const SearchTerms& terms_;
  const Scored& scored_;
  std::string extension_;
  double dearest_ = 0;
};

}  // namespace approxnn

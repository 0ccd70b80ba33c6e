// Weights suit only samples that are encoded as in their training, so their file says how that was.
#pragma once

#include "train/data/preprocessing.hpp"
#include "train/model_file/model.hpp"

namespace approxnn {

// Whatever is not known is empty, as all of it is for another framework's file.
struct TrainingRecord {
  std::string where;  // the weights, for messages
  std::string normalize;
  std::optional<Preprocessing> preprocessing;
  std::string train_sha256;                // of the training samples, with those that were held out
  std::string held_out;                    // as held_out_by() gives it
  std::vector<std::string> label_columns;  // of a CSV file, in the order of the outputs
  std::string loss_scale;                  // where a dynamic one had got to

  // Of weights that still lie in their run: the data that it names, and its checkpoint's hash of
  // training and test samples together, which is all that older runs have.
  std::optional<DataSettings> source;
  std::string data_sha256;

  // Of weights that `model` trains on the samples with that hash.
  static TrainingRecord of(const Model& model, Preprocessing preprocessing,
                           std::string train_sha256);
  // From a file of weights or a checkpoint, and from the files of the run around it.
  static TrainingRecord read(const Path& weights);
  // Into the metadata alone.
  void save(TensorFile& weights) const;

  bool names_classes() const;

  // Refuses if the run's own files now hold other training samples, and warns of other files.
  void require_same_samples(const Model& model, const Dataset& data, const Warn& warn) const;
};

// What decides which samples are held out for validation.
std::string held_out_by(double validation, uint64_t seed);

}  // namespace approxnn

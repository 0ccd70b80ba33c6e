#include "io/csv.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "support/files.hpp"

namespace approxnn::test {
namespace {

using doctest::Contains;
using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

CsvSamples read_text(const std::string& text, const CsvColumns& columns = {.labels = {"y"}}) {
  return read_csv(TemporaryFolder().write("t.csv", text), columns);
}

doctest::String refusal(const std::string& text, const CsvColumns& columns = {.labels = {"y"}}) {
  return refusal_of([&] { read_text(text, columns); }).c_str();
}

Floats features_of(const CsvSamples& samples) {
  const std::span<const float> values = samples.features.values<float>();
  return {values.begin(), values.end()};
}

TEST_CASE("csv: every way of saving a table gives the same samples") {
  for (const std::string& text : Texts{
           "a,b,y\n1.5,-2,cat\n0.1,4000,dog\n",
           "a,b,y\r\n1.5,-2,cat\r\n0.1,4000,dog",
           "a,b,y\r1.5,-2,cat\r0.1,4000,dog\r",
           "\uFEFFa,b,y\n1.5,-2,cat\n0.1,4000,dog\n",
           "a;b;y\n1,5;-2;cat\n0,1;4000;dog\n",
           "a;b;y\n1.5;-2;cat\n0.1;4000;dog\n",
           "a\tb\ty\n1,5\t-2\tcat\n0,1\t4000\tdog\n",
           "a|b|y\n1.5|-2|cat\n0.1|4000|dog\n",
           "sep=;\na;b;y\n1,5;-2;cat\n0,1;4000;dog\n",
           "\"a\",\"b\",\"y\"\n\"1,5\",\"-2\",\"cat\"\n\"0,1\",\"4000\",\"dog\"\n",
           " a , b , Y \n +1.5 , \u22122 , \"cat\" \n .1 , 4E3 , dog\u00A0\n",
           "\n\na,b,y,\n,,,\n1.5,-2,cat,\n  \n0.1,4000,dog,\n\n",
           "Pets, weighed in 2024\nRows:,2\n\na,b,y\n1.5,-2,cat\n0.1,4000,dog\n",
           "\"Big\" pets;;\na;b;y\n1,5;-2;cat\n0,1;4000;dog\n",
           "y\na,b,y\n1.5,-2,cat\n0.1,4000,dog\n",
           "y,a,b\ncat,1.5,-2\ndog,0.1,4000\n",
       }) {
    CAPTURE(text);
    const CsvSamples samples = read_text(text);
    CHECK(samples.feature_names == Texts{"a", "b"});
    CHECK(samples.features.shape == std::vector<int64_t>{2, 2});
    CHECK(features_of(samples) == Floats{1.5, -2, 0.1F, 4000});
    CHECK(samples.label_text == Texts{"cat", "dog"});
  }
}

TEST_CASE("csv: the layout of very long rows is found from a few of them") {
  std::string header = "y", row = "cat";
  for (int column = 0; column < 20'000; ++column) {
    header += ";f" + std::to_string(column);
    row += ";0,5";
  }
  const CsvSamples samples =
      read_text("Title\nand more\nand more\n" + header + ("\n" + row + "\n" + row + "\n" + row));
  CHECK(features_of(samples) == Floats(60'000, 0.5));
}

TEST_CASE("csv: quoted labels keep their text, and lines are the file's own") {
  const CsvSamples samples = read_text("a,y\r\n\r\n1,\"x,\r\n\"\"z\"\"\"\r\n2,café\r\n3,NA\r\n");
  CHECK(samples.label_text == Texts{"x,\n\"z\"", "café", "NA"});
  CHECK(samples.lines == std::vector<int64_t>{3, 5, 6});
  CHECK(std::isnan(samples.label_numbers[0]));
}

TEST_CASE("csv: labels come in the order asked for") {
  const CsvSamples samples = read_text("u;a;v\n0,5;1;2\n3;4;-5\n", {.labels = {"v", "u"}});
  CHECK(samples.label_numbers == std::vector<double>{2, 0.5, -5, 3});
  CHECK(features_of(samples) == Floats{1, 4});
}

TEST_CASE("csv: a model's features are found by name") {
  const CsvColumns columns{.labels = {"y"}, .skip_labels = true, .features = {"a", "b"}};
  CHECK(features_of(read_text("B,y,a\n2,,1\n", columns)) == Floats{1, 2});
  CHECK(features_of(read_text("a,b\n1,2\n", columns)) == Floats{1, 2});
  CHECK(refusal("a,y\n1,2\n", columns) == Contains("t.csv:1: there is no column 'b'"));
  CHECK(refusal("a,b,c\n1,2,3\n", columns) == Contains("column 3 ('c'): is not one of"));
  CHECK(refusal("1,2\n", columns) == Contains("t.csv:1: found numbers before any header"));
}

TEST_CASE("csv: without names to find, the header is optional and no sample is lost to it") {
  CHECK(features_of(read_text("1,2\n3,4\n", {})) == Floats{1, 2, 3, 4});
  CHECK(features_of(read_text("Title\na,b\n1,2\n3,4\n", {})) == Floats{1, 2, 3, 4});
  CHECK(refusal("x,2\n3,4\n", {}) == Contains("t.csv:1: column 1: 'x' is not a number"));
  CHECK(refusal("0,1,2\n0.5,3,4\n", {}) == Contains("names that pandas makes up"));
  CHECK(refusal("a\n1,5\n2,5\n", {}) == Contains("t.csv:1: has fewer cells than the 2 on line 2"));
}

TEST_CASE("csv: a mark that may separate thousands needs another number to settle it") {
  CHECK(features_of(read_text("a;y\n1,250;x\n0,5;x\n")) == Floats{1.25, 0.5});
  CHECK(features_of(read_text("a,y\n1.250,x\n")) == Floats{1.25});
  CHECK(refusal("a;y\n7;x\n1,250;x\n") == Contains("t.csv:3: column 1: '1,250' is ambiguous"));
  CHECK(refusal("a;y\n1.250;x\n") == Contains("'1.250' is ambiguous"));
  CHECK(refusal("a;y\n1.250;x\n0,5;x\n") == Contains("'1.250' is ambiguous"));
  CHECK(refusal("a,y\n\"1,250\",x\n0.5,x\n") == Contains("'1,250' is ambiguous"));
  CHECK(refusal("a;y\n1;1,250\n") == Contains("column 2: '1,250' is ambiguous"));
  CHECK(refusal("a;y\n1,5;x\n2.5;x\n") == Contains("'2.5' on line 3 has a decimal point"));
  CHECK(refusal("a;y\n1.250,5;x\n") == Contains("without thousands separators"));
}

TEST_CASE("csv: a bad cell is named by file, line and column") {
  const auto with_row = [](const std::string& row) { return refusal("a,b,y\n\n1,2,0\n" + row); };
  CHECK(with_row("1,,0") == Contains("t.csv:4: column 2 ('b'): is empty; fill"));
  CHECK(refusal("a;b;y\n1,5 kg;2,5 m;x\n") == Contains("t.csv:2: column 1 ('a'): '1,5 kg' is not"));
  CHECK(with_row("1,2") == Contains("t.csv:4: column 3 ('y'): is empty"));
  for (const std::string& cell : Texts{"n/a", "5 kg", "0x10", "1e", "--1", "+-1", "5%", "."})
    CHECK(with_row("1," + cell + ",0") ==
          Contains(("t.csv:4: column 2 ('b'): '" + cell + "' is not a number").c_str()));
  for (const std::string& cell : Texts{"nan", "-inf", "1e39", "1e999"})
    CHECK(with_row("1," + cell + ",0") == Contains("is not a finite float32"));
  CHECK(with_row("1,2,NaN") == Contains("t.csv:4: column 3 ('y'): the label 'NaN'"));
  CHECK(with_row("1,2,NA") == Contains("t.csv:4: column 3 ('y'): 'NA' marks a missing label"));
  CHECK(with_row("1,2,caf\xE9") == Contains("t.csv:4: column 3 ('y'): the text is not UTF-8"));
  CHECK(with_row("1,2,5,0") == Contains("t.csv:4: has 4 cells, but the header has 3"));
  CHECK(with_row("1,2,\"ca") == Contains("t.csv:4: a quote opens here and never closes"));
  CHECK(with_row("1,2,\"c\"at") == Contains("t.csv:4: text follows a closing quote"));
}

TEST_CASE("csv: bad tables") {
  CHECK(refusal("\n,,\n") == Contains("t.csv: the file is empty"));
  CHECK(refusal("a,y\n") == Contains("no samples"));
  CHECK(refusal("y\n1\n") == Contains("no column but the label"));
  CHECK(refusal("a,A,y\n1,2,3\n") == Contains("column 2 ('A'): has the same name as column 1"));
  CHECK(refusal(",a,y\n0,1,2\n") == Contains("index=False"));
  CHECK(refusal("1,2\na,y\n3,4\n") == Contains("t.csv:1: this row looks like part of the table"));
  CHECK(refusal("a,species\n1,x\n", {.labels = {"speces"}}) == Contains("mean 'species'?"));
  CHECK(refusal(std::string("\xFF\xFEy\0", 4)) == Contains("save it as CSV UTF-8"));
  CHECK(refusal("a,y\n1" + std::string(1'000'000, ',')) == Contains("limit of 1,000,000 columns"));
}

TEST_CASE("csv: a written field stays text in a spreadsheet") {
  CHECK(csv_field("cat") == "cat");
  CHECK(csv_field("-1") == "-1");
  CHECK(csv_field("a;\"b\"") == "\"a;\"\"b\"\"\"");
  for (const std::string& formula : Texts{"=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1"})
    CHECK(csv_field(formula) == "'" + formula);
}

}  // namespace
}  // namespace approxnn::test

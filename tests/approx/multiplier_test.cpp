#include "approx/multiplier.hpp"

#include <doctest/doctest.h>

#include "approx/analysis/export.hpp"
#include "io/safetensors.hpp"
#include "io/sha256.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

using doctest::Contains;

Multiplier load(const std::string& name, const Path& base = {}) {
  return Multiplier::load(name, base, [](const std::string& warning) { FAIL(warning); });
}

doctest::String refusal(const std::string& name) {
  return test::refusal_of([&] { load(name); }).c_str();
}

TEST_CASE("the shipped tables are ApproxTrain's, and equal their families") {
  const std::tuple<std::string, std::string, std::string> shipped[] = {
      {"ACC_7", "trunc:7", "96a1b918f9dea7db98eceb484d1b606e3cf60982274d7443b9ed65baf4dfcbee"},
      {"MBM_1", "mbm:1", "8d65a89d33fc69d31f85fd8ed396d6dd5672cd59f80bd2ced560d4bbaeb43222"},
      {"MBM_3", "mbm:3", "cd4273f1732ef9e1465ec931a600a90e201fe3b019f57dcbc71cfba3a64db63f"},
      {"MBM_5", "mbm:5", "8f47b6176ee548baffecb54b851764d62d3e02cced8e88c470f88f160bcd8cc1"},
      {"MBM_7", "mbm:7", "dc2c5c50eb820657f593fde6927a18fbb591582e5e050d8cb727895f9a350d7a"},
      {"MIT_1", "mitchell:1", "ba57af15c8d49bc2d673bdbcc15b9761dddf25386be00890bb7cf56cc02b0dba"},
      {"MIT_3", "mitchell:3", "c1bbddc81e26a9433ce2b47f1b9982c46ab4a00a4df29333f62fe726cc6b358a"},
      {"MIT_5", "mitchell:5", "0d5ae887b74f9f16683cc44b19b3ee4a39c919a29aba236e0556310eb98b451a"},
      {"MIT_7", "mitchell:7", "ac623c7e6e5bb79b33d6a5b71dcac0fd324788c73c71370e406c0600bbfab667"},
  };
  for (const auto& [file, family, hash] : shipped) {
    const Path path = Path(APPROXNN_SOURCE_DIR) / "lut" / (file + ".bin");
    CHECK(sha256({read_file(path, 1 << 20)}) == hash);
    CHECK(load(path).sha256() == load(family).sha256());
    CHECK(load(path).name() == file);
  }
}

TEST_CASE("a table's hash is that of its canonical content") {
  const Table table{{TableKind::signed_integer, {1, 1}}, {1, 0, -2, 0}, "any"};
  const std::string entries("\1\0\0\0\0\0\0\0\xfe\xff\xff\xff\0\0\0\0", 16);
  CHECK(Multiplier(table).sha256() == sha256({"signed 1 1\n", entries}));
}

TEST_CASE("built-in names take any letter case, and wide ones are formulas") {
  CHECK(load("Exact").is_exact());
  CHECK(load("MBM:7").name() == "mbm:7");
  CHECK(load("mbm:7").is_builtin());
  CHECK(load("trunc:11").table() != nullptr);
  const Multiplier wide = load("mitchell:23");
  CHECK(wide.table() == nullptr);
  CHECK_FALSE(wide.is_exact());
  CHECK(wide.sha256() == sha256({"formula mitchell:23\n"}));
}

TEST_CASE("a near miss gets a suggestion") {
  CHECK(refusal("mitchel:7") == Contains("did you mean 'mitchell:7'?"));
  CHECK(refusal("mbm7") == Contains("did you mean 'mbm:7'?"));
  CHECK(refusal("mbm") == Contains("did you mean 'mbm:7'?"));
  CHECK(refusal("exakt") == Contains("did you mean 'exact'?"));
  CHECK(refusal("mbm:12") == Contains("M = 1..11"));
  CHECK(refusal("trunc:0") == Contains("M = 1..23"));
}

TEST_CASE("a damaged raw file is refused with its cause") {
  const test::TemporaryFolder folder;
  const auto refusal_of_bytes = [&](size_t count, char byte) {
    return refusal(folder.write("t.bin", std::string(count, byte)));
  };
  CHECK(refusal(folder.path() / "none.bin") == Contains("none.bin"));
  CHECK(refusal_of_bytes(0, 0) == Contains("t.bin: the file is empty"));
  CHECK(refusal_of_bytes(16383, 0) == Contains("has 16,384. Was the file cut short?"));
  CHECK(refusal_of_bytes(131073, 0) == Contains("has 131,072. Was something added"));
  CHECK(refusal_of_bytes(64, 0x08) == Contains("byte 0 is 0x08, which has stray bits"));
  CHECK(refusal(folder.write("t.txt", std::string(16384, '1'))) == Contains("lut import"));
}

TEST_CASE("a width in a raw file's name that disagrees with its size earns a warning") {
  const test::TemporaryFolder folder;
  export_table(folder.path() / "MBM_7.bin", *load("mbm:5").table());
  std::string warning;
  Multiplier::load("MBM_7.bin", folder.path(), [&](const std::string& text) { warning = text; });
  CHECK(warning.find("the name says 7 bits, but the size says 5") != warning.npos);
}

TEST_CASE("a .lut file keeps a table and its description, and notices damage") {
  const test::TemporaryFolder folder;
  const Path path = folder.path() / "t.lut";
  Table table =
      tabulate({TableKind::signed_integer, {8, 4}}, [](int a, int b) { return a * b - a; });
  table.entries[0] = -2048;
  table.name = "mine";
  table.costs.power_mw = 0.084;
  Multiplier(table).save(path);

  const Multiplier loaded = load("t.lut", folder.path());
  CHECK(loaded.name() == "mine");
  CHECK_FALSE(loaded.is_builtin());
  CHECK(loaded.table()->entries == table.entries);
  CHECK(loaded.entry(-3, 5) == -12);
  CHECK(loaded.table()->costs.power_mw == 0.084);
  CHECK_FALSE(loaded.table()->costs.delay_ns.has_value());

  const TensorFile sound = read_safetensors(path);
  const auto refusal_after = [&](const auto& change) {
    TensorFile changed = sound;
    change(changed);
    write_safetensors(path, changed);
    return refusal(path);
  };
  CHECK(refusal_after([](TensorFile& f) { f.metadata["lut_version"] = "3"; }) ==
        Contains("version is '3'"));
  CHECK(refusal_after([](TensorFile& f) { f.metadata["bits"] = "4x8"; }) == Contains("[16, 256]"));
  CHECK(refusal_after([](TensorFile& f) { f.metadata.clear(); }) == Contains("lut import"));
  CHECK(refusal_after([](TensorFile& f) { f.tensors["table"].values<int16_t>()[9] ^= 1; }) ==
        Contains("hash"));
  CHECK(refusal_after([](TensorFile& f) { f.tensors["table"].values<int16_t>()[0] = 2048; }) ==
        Contains("f(-128, -8) = 2048"));
}

}  // namespace
}  // namespace approxnn

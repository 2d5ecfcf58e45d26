// sonde diff and sonde check on files and on imported sessions, and the diff route.
#include <boost/json/parse.hpp>

#include "base/file.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// A pprof file in which main calls parse for 30 ns and emit for 12 ns, field by field.
constexpr char kPprof[] =
    "\x0a\x04\x08\x01\x10\x02"                // sample_type
    "\x12\x06\x0a\x02\x02\x01\x10\x1e"        // sample
    "\x12\x06\x0a\x02\x03\x01\x10\x0c"        //
    "\x22\x06\x08\x01\x22\x02\x08\x01"        // location
    "\x22\x06\x08\x02\x22\x02\x08\x02"        //
    "\x22\x06\x08\x03\x22\x02\x08\x03"        //
    "\x2a\x04\x08\x01\x10\x03"                // function
    "\x2a\x04\x08\x02\x10\x04"                //
    "\x2a\x04\x08\x03\x10\x05"                //
    "\062\000\062\003cpu\062\013nanoseconds"  // string_table
    "\062\004main\062\005parse\062\004emit";

constexpr const char* kPerfScript =
    "app  1234 100.000001:         50 cpu-clock: \n"
    "\t          401120 parse+0x10 (/usr/bin/app)\n"
    "\t          401020 main+0x20 (/usr/bin/app)\n"
    "\n"
    "app  1234 100.000002:         12 cpu-clock: \n"
    "\t          401220 emit+0x10 (/usr/bin/app)\n"
    "\t          401030 main+0x30 (/usr/bin/app)\n"
    "\n";

double NumberOf(const boost::json::value& diff, std::string_view function, const char* field) {
  for (const auto& row : diff.at("functions").as_array()) {
    if (TextAt(row, "/name") == function) return row.at(field).to_number<double>();
  }
  FAIL("the diff lacks " << function);
  return 0;
}

// From `base`, parse grows from 5% to 10% in `worse`, and everything doubles in `slower`.
struct Comparing : Fleet {
  Outcome Counted(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--folded-unit", "samples"});
    return Sonde(std::move(arguments));
  }

  static std::string Out(const Outcome& outcome, int code = 0) {
    INFO(outcome.out << outcome.err);
    REQUIRE(outcome.code == code);
    return outcome.out;
  }

  static std::string Id(const Outcome& imported) { return Out(imported).substr(0, 16); }

  const std::string base = directory().Write("base", "main;parse 1000\nmain;emit 19000\n");
  const std::string worse = directory().Write("worse", "main;parse 2000\nmain;emit 18000\n");
  const std::string slower = directory().Write("slower", "main;parse 2000\nmain;emit 38000\n");
};

TEST_CASE_METHOD(Comparing, "check passes an equal profile, and names what grew in each format") {
  CHECK_THAT(Out(Counted({"check", base, base})), Has("Profile check: pass"));
  CHECK_THAT(Out(Counted({"check", base, worse}), 3),
             Has("regression") && Has("+5.00 pt") && Has("parse") && !Has("emit"));
  CHECK_THAT(
      Out(Counted({"check", base, worse, "--format", "markdown"}), 3),
      Has("### Profile check: regression") && Has("| +5.00 pt | 5.00% | 10.00% | self | parse |"));
  const auto report =
      boost::json::parse(Out(Counted({"check", base, worse, "--format", "json"}), 3));
  CHECK(TextAt(report, "/verdict") == "regression");
  CHECK(IntegerAt(report, "/base_samples") == 20000);
  CHECK(report.at("regressions").as_array().size() == 1);
  CHECK(TextAt(report, "/regressions/0/name") == "parse");
  CHECK(Counted({"check", base, worse, "--threshold", "6"}).code == 0);
}

TEST_CASE_METHOD(Comparing, "check never passes with unknown counts or too few samples") {
  for (const std::string& next : {base, worse}) {
    CHECK_THAT(Out(Sonde({"check", base, next}), 4), Has("inconclusive") && Has("--folded-unit"));
  }
  CHECK(Sonde({"check", base, base, "--folded-unit", "nanoseconds"}).code == 4);
  const std::string few = directory().Write("few", "main;parse 5\nmain;emit 95\n");
  CHECK(Counted({"check", few, few}).code == 4);
  CHECK(Counted({"check", base, few}).code == 4);
}

TEST_CASE_METHOD(Comparing, "a uniform slowdown shows only with --absolute") {
  CHECK(Counted({"check", base, slower}).code == 0);
  CHECK_THAT(Out(Counted({"check", base, slower, "--absolute"}), 3), Has("which is a regression"));
  CHECK(Counted({"check", slower, base, "--absolute"}).code == 0);

  CHECK_THAT(Out(Sonde({"diff", base, slower})), Has("No change in self weight"));
  CHECK_THAT(Out(Sonde({"diff", base, slower, "--absolute"})), Has("parse") && !Has("No change"));
  const auto diff = boost::json::parse(Out(Sonde({"diff", base, slower, "--absolute", "--json"})));
  CHECK(NumberOf(diff, "emit", "self_change") == 19000);
  CHECK(NumberOf(diff, "main", "total_change") == 20000);
}

TEST_CASE_METHOD(Comparing, "diff prints changes in share, and writes both weights of each stack") {
  CHECK_THAT(Out(Sonde({"diff", base, worse})), Has("+5.00 pt") && Has("-5.00 pt"));
  const std::string file = directory() / "diff.folded";
  Out(Sonde({"diff", base, slower, "-o", file}));
  CHECK(Must(ReadFile(file)) == "main;emit 38000 38000\nmain;parse 2000 2000\n");
  CHECK(Out(Counted({"diff", base, slower, "--absolute", "-o", "-"})) ==
        "main;emit 19000 38000\nmain;parse 1000 2000\n");
}

TEST_CASE_METHOD(Comparing, "sessions compare as their files do, in the CLI and in the route") {
  const std::string base_id = Id(Counted({"import", base}));
  const std::string worse_id = Id(Counted({"import", worse}));
  const std::string slower_id = Id(Counted({"import", slower}));
  CHECK(Out(Sonde({"check", "session:" + base_id, "session:" + worse_id}), 3) ==
        Out(Counted({"check", base, worse}), 3));
  CHECK(Counted({"check", base_id, base}).code == 0);
  const std::string uncounted_id = Id(Sonde({"import", base}));
  CHECK(Sonde({"check", uncounted_id, uncounted_id}).code == 4);

  const std::string route = "/sessions/" + worse_id + "/diff";
  const auto diff = Get(route + "?base=" + slower_id);
  CHECK(diff.at("scale").to_number<double>() == 0.5);
  CHECK(NumberOf(diff, "parse", "base_self") == 2000);
  CHECK(NumberOf(diff, "parse", "self_change") == 1000);
  CHECK(diff == boost::json::parse(
                    Out(Sonde({"diff", "session:" + slower_id, "session:" + worse_id, "--json"}))));
  CHECK(NumberOf(Get(route + "?mode=absolute&base=" + slower_id), "emit", "self_change") == -20000);

  CHECK(Call({.path = route}).status == 400);
  CHECK(Call({.path = route + "?mode=other&base=" + base_id}).status == 400);
  CHECK(Call({.path = route + "?base=0123456789abcdef"}).status == 404);
  CHECK(Sonde({"check", "session:0123456789abcdef", base_id}).code == 1);
}

TEST_CASE_METHOD(Comparing, "pprof and perf script import and compare, but not with other units") {
  const std::string pprof = directory().Write("cpu.pb", {kPprof, sizeof(kPprof) - 1});
  const std::string packed = directory().Write("cpu.pb.gz", OutputOf({"gzip", "-c", pprof}));
  const std::string pprof_id = Id(Sonde({"import", packed}));
  const std::string perf_id = Id(Sonde({"import", directory().Write("perf.txt", kPerfScript)}));
  CHECK(Out(Sonde({"diff", pprof_id, perf_id, "--absolute", "-o", "-"})) ==
        "main;emit 12 12\nmain;parse 30 50\n");

  const std::string bytes_id = Id(Sonde({"import", base, "--folded-unit", "bytes"}));
  const Outcome refused = Sonde({"diff", pprof_id, bytes_id});
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, Has("nanoseconds") && Has("bytes"));
  CHECK(Call({.path = "/sessions/" + bytes_id + "/diff?base=" + pprof_id}).status == 409);
}

}  // namespace
}  // namespace sonde

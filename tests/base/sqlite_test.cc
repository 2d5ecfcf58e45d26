#include "base/sqlite.h"

#include <array>

#include "tests/support/files.h"
#include "tests/support/test.h"

namespace sonde {

constexpr std::array<std::string_view, 2> kSteps = {"CREATE TABLE t(a)", "ALTER TABLE t ADD b"};

TEST_CASE("Migration keeps rows and refuses later formats and foreign files") {
  const TemporaryDirectory directory;
  Database database = Must(Database::Open(directory / "db"));
  Must(database.Migrate(7, std::span(kSteps).first(1)));
  Must(database.Execute("INSERT INTO t VALUES(?)", "'); DROP TABLE t; --"));
  Must(database.Migrate(7, kSteps));
  CHECK(Must(database.QueryInteger("SELECT length(a) FROM t WHERE b IS NULL")) == 20);
  CHECK_THAT(MustFail(database.Migrate(7, std::span(kSteps).first(1))), Has("upgrade Sonde"));
  CHECK_THAT(MustFail(database.Migrate(8, kSteps)), Has("another program"));
}

TEST_CASE("A failed transaction leaves nothing behind") {
  Database database = Must(Database::Open(":memory:"));
  Must(database.Migrate(7, kSteps));
  const Status status = database.Transaction([&]() -> Status {
    SONDE_TRY(database.Execute("INSERT INTO t VALUES(?, ?)", 1, Blob{"x"}));
    return Fail("no");
  });
  CHECK(MustFail(status) == "no");
  CHECK(Must(database.QueryInteger("SELECT count(*) FROM t")) == 0);
}

TEST_CASE("The same query can run within itself, and again after it was left unfinished") {
  Database database = Must(Database::Open(":memory:"));
  Must(database.Migrate(7, kSteps));
  Must(database.ExecuteScript("INSERT INTO t (a) VALUES (1), (2), (3)"));
  constexpr std::string_view kAbove = "SELECT a FROM t WHERE a > ? ORDER BY a";
  CHECK(Must(database.QueryInteger(kAbove, 0)) == 1);
  Statement outer = Must(database.Query(kAbove, 1));
  REQUIRE(Must(outer.Step()));
  CHECK(Must(database.QueryInteger(kAbove, 2)) == 3);
  CHECK(Must(database.QueryInteger(kAbove, 0)) == 1);
  CHECK(outer.Integer(0) == 2);
}

TEST_CASE("A file that is no database is reported as damaged") {
  const TemporaryDirectory directory;
  const auto database = Database::Open(directory.Write("db", std::string(4096, 'x')));
  REQUIRE_FALSE(database.ok());
  CHECK(database.error().kind == ErrorKind::kInvalid);
}

}  // namespace sonde

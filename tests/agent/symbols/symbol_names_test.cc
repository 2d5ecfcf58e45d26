#include "agent/symbols/symbol_names.h"

#include "tests/support/test.h"

namespace sonde {
namespace {

TEST_CASE("C++ names are qualified, without parameters, return types or tags") {
  CHECK(ReadableName("_ZN1a3runEv") == "a::run");
  CHECK(ReadableName("_ZNK1b3runEi") == "b::run");
  CHECK(ReadableName("_Z3maxIiET_S0_S0_") == "max<int>");
  CHECK(ReadableName("_Z4nameB5cxx11v") == "name");
  CHECK(ReadableName("_ZN12_GLOBAL__N_14workEv") == "(anonymous namespace)::work");
  CHECK(ReadableName("_ZNSt8functionIFviEE4swapERS1_") == "std::function<void (int)>::swap");
  CHECK(ReadableName("_ZThn8_N1a3runEv") == "non-virtual thunk to a::run");
}

TEST_CASE("lambdas are told apart without the parameters of the function around them") {
  CHECK(ReadableName("_ZZNK1a3runEiENKUlvE_clEv") == "a::run::{lambda()#1}::operator()");
  CHECK(ReadableName("_ZZNK1a3runEiENKUlvE0_clEv") == "a::run::{lambda()#2}::operator()");
  CHECK(ReadableName("_ZZNK1aclEvENKUlcE_clEc") == "a::operator()::{lambda(char)#1}::operator()");
}

TEST_CASE("cold parts stay apart while the optimizer's copies join their original") {
  CHECK(ReadableName("_ZN1a3runEv.cold") == "a::run.cold");
  CHECK(ReadableName("_ZN1a3runEv.isra.0.cold") == "a::run.cold");
  CHECK(ReadableName("_ZN1a3runEv.resume") == "a::run.resume");
  CHECK(ReadableName("parse.part.0.constprop.12") == "parse");
  CHECK(ReadableName("parse.cold.1") == "parse.cold");
  CHECK(ReadableName(".cold") == ".cold");
}

TEST_CASE("both of Rust's manglings lose their hashes") {
  CHECK(ReadableName("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42") == "core::fmt::write");
  CHECK(ReadableName("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE") ==
        "app::main::{{closure}}");
  CHECK(ReadableName("_RNvNtCs1234_7mycrate3foo3bar") == "mycrate::foo::bar");
}

TEST_CASE("names that are damaged or would expand without end stay as they are") {
  // Each template's arguments are the one before it, twice.
  std::string doubling = "1aIiE";
  for (const char previous : std::string_view("13579BDFHJLNPRTVX")) {
    doubling += fmt::format("1aIS{0}_S{0}_E", previous);
  }
  std::string nested = "i";
  for (const char inner : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    nested = nested == "i"
                 ? "S_IS_IiES0_E"
                 : fmt::format("S_I{}S{}_E", nested, inner == 'A' ? '9' : char(inner - 1));
  }
  for (const std::string& name :
       {std::string("_Z"), std::string("_ZN3foo"), std::string("_R"), "_Z1fI" + doubling + "Evv",
        "_Z1fIDp" + nested + "Evv", "_Z1fI" + std::string(4000, 'P') + "iEvv",
        "_Z1fI" + std::string(100000, 'P') + "iEvv",
        std::string("_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c")}) {
    CHECK(ReadableName(name) == name);
  }
}

}  // namespace
}  // namespace sonde

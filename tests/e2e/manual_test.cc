// What docs/api.md and /openapi.json say, against a real controller and agent.
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/raw_client.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace json = boost::json;

struct Operation {
  std::string method;
  std::string path;  // Without /api/v1, unless it is at the root.
  bool at_root;
  json::value description;
};

struct Manual : Fleet {
  std::vector<Operation> Operations() const {
    std::vector<Operation> operations;
    for (const auto& path : document.at("paths").as_object()) {
      for (const auto& method : path.value().as_object()) {
        std::string name(method.key());
        for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
        const bool at_root = !path.key().starts_with("/api/v1");
        operations.push_back(
            {name, std::string(path.key().substr(at_root ? 0 : 7)), at_root, method.value()});
      }
    }
    return operations;
  }

  // The first way in which `value` differs from `schema`. A field that is not described counts.
  std::string Mismatch(const json::value& value, const json::value& schema_value,
                       const std::string& at) const {
    const json::object& schema = schema_value.as_object();
    if (schema.contains("$ref"))
      return Mismatch(value, document.at_pointer(TextAt(schema, "/$ref").substr(1)), at);
    if (schema.contains("anyOf"))
      return value.is_null() ? "" : Mismatch(value, schema.at("anyOf").at(0), at);
    const std::map<std::string, bool> is = {
        {"string", value.is_string()}, {"boolean", value.is_bool()}, {"integer", value.is_int64()},
        {"number", value.is_number()}, {"array", value.is_array()},  {"object", value.is_object()}};
    if (!is.at(TextAt(schema, "/type"))) return at + " is " + json::serialize(value) + "\n";
    std::string found;
    if (const json::value* items = schema.if_contains("items")) {
      for (const json::value& item : value.as_array()) found += Mismatch(item, *items, at + "[]");
    }
    if (const json::value* any = schema.if_contains("additionalProperties")) {
      for (const auto& member : value.as_object())
        found += Mismatch(member.value(), *any, at + ".*");
    }
    if (!schema.contains("properties")) return found;
    for (const json::value& name : schema.at("required").as_array()) {
      if (!value.as_object().contains(name.as_string()))
        found += at + " lacks " + json::serialize(name) + "\n";
    }
    for (const auto& member : value.as_object()) {
      const std::string name = at + "." + std::string(member.key());
      const json::value* field = schema.at("properties").as_object().if_contains(member.key());
      found +=
          field != nullptr ? Mismatch(member.value(), *field, name) : name + " is not described\n";
    }
    return found;
  }

  void CheckAnswer(const Operation& operation, const ApiReply& reply) const {
    INFO(operation.method + " " + operation.path + ": " + reply.body.substr(0, 300));
    const std::string status = reply.status < 400 ? std::to_string(reply.status) : "default";
    const json::object& content =
        operation.description.at("responses").at(status).at("content").as_object();
    if (content.contains("*/*") && reply.content_type != "application/json") return;
    REQUIRE(content.contains(reply.content_type));
    const std::string mismatch =
        Mismatch(reply.Json(), content.at(reply.content_type).at("schema"), "");
    INFO(mismatch);
    CHECK(mismatch.empty());
  }

  const json::value document = Get("/openapi.json");
  const std::string page = Must(ReadFile(SourcePath("docs/api.md")));
};

// With an agent, and a program for it to profile.
struct BusyManual : Manual {
  const std::string name = UniqueName("m");
  Subprocess split{{directory().Copy(Workload("split"), name), "600"}};
};

TEST_CASE_METHOD(
    Manual, "a path takes just the methods that are described, and the manual lists them all") {
  std::map<std::string, std::set<std::string>> methods;
  std::set<std::string> described;
  for (const Operation& operation : Operations()) {
    methods[(operation.at_root ? "" : "/api/v1") + operation.path].insert(operation.method);
    const bool open = operation.description.at("security").as_array().empty();
    described.insert(
        fmt::format("| `{} {}` | {} ", operation.method, operation.path,
                    open ? "none" : TextAt(operation.description, "/security/0/token/0")));
  }
  for (const auto& [pattern, expected] : methods) {
    std::string path = pattern;
    if (const size_t id = path.find("{id}"); id != path.npos) path.replace(id, 4, "x");
    const std::string answer =
        RawClient(*this, RequestHead("TRACE " + path, admin_token())).Await("\r\n\r\n");
    REQUIRE_THAT(answer, Has(" 405 "));
    const std::string rest = answer.substr(answer.find("Allow:") + 6);
    std::set<std::string> allowed;
    for (const auto method : Split(Split(rest, '\r').front(), ',')) allowed.emplace(Trim(method));
    CHECK(allowed == expected);
  }
  std::set<std::string> listed;
  for (const std::string_view line : Split(page, '\n')) {
    const auto cells = Split(line, '|');
    if (cells.size() == 5 && cells[1].find(" /") != line.npos)
      listed.insert(fmt::format("|{}|{}", cells[1], cells[2]));
  }
  CHECK(listed == described);
}

TEST_CASE_METHOD(BusyManual, "every route answers as it is described") {
  SKIP_WITHOUT_BPF();
  StartAgent("web");
  const std::string recording =
      fmt::format(R"("agents": "*", "target": {{"name": "{}"}}, "duration": "1s")", name);
  std::map<std::string, std::string> bodies = {
      {"/sessions", "{" + recording + "}"},
      {"/schedules", "{" + recording + R"(, "every": "1d"})"},
      {"/triggers", "{" + recording + R"(, "memory_above": "1TiB"})"},
      {"/imports", "main;run 1\n"},
      {"/tokens", R"({"role": "viewer"})"},
      {"/sign-in", fmt::format(R"({{"token": "{}"}})", admin_token())},
      {"/sessions/{id}/refine", R"({"call_site": "_start"})"}};
  std::map<std::string, std::string> ids = {{"/agents", TextAt(Get("/agents"), "/agents/0/id")}};

  // What makes things comes first, and what takes them away last.
  std::vector<Operation> operations = Operations();
  std::ranges::stable_sort(operations, {}, [](const Operation& operation) {
    if (operation.method == "DELETE") return 3;
    if (operation.path.ends_with("/revoke")) return 2;
    return operation.description.at("responses").as_object().contains("201") ? 0 : 1;
  });
  for (const Operation& operation : operations) {
    if (operation.at_root) continue;
    std::string path = operation.path;
    if (const size_t id = path.find("{id}"); id != path.npos)
      path.replace(id, 4, ids.at(path.substr(0, id - 1)));
    if (path == "/top" || path == "/tree" || path == "/profile") path += "?from=-1h&by=agent";
    if (path.ends_with("/diff")) path += "?base=" + ids.at("/sessions");
    const ApiReply reply = Call({operation.method, path, bodies[operation.path]});
    CheckAnswer(operation, reply);
    // Only an agent can make a request that these two take.
    INFO(path + ": " + reply.body.substr(0, 300));
    CHECK((reply.status < 400) == (path != "/link" && path != "/spool-imports"));
    if (reply.status == 201 && path != "/sign-in-links") ids[path] = TextAt(reply.Json(), "/id");
    if (reply.status != 201 || path != "/sessions") continue;
    WaitForSession(ids[path]);
    CheckAnswer(operation, Call({"POST", path, "{" + recording + R"(, "dry_run": true})"}));
  }
}

TEST_CASE_METHOD(BusyManual, "the manual's walk-through works as it is written") {
  SKIP_WITHOUT_BPF();
  StartAgent("web", {"--label", "region=eu"});
  std::string script;
  for (size_t at = page.find("```sh\n"); at != page.npos; at = page.find("```sh\n", at)) {
    at += 6;
    script += page.substr(at, page.find("```", at) - at);
  }
  SubprocessOptions options = CliOptions();
  options.environment.insert(options.environment.end(), {"CA=" + controller_data() + "/ca.pem",
                                                         "PROGRAM=" + name, "no_proxy=*"});
  const Outcome outcome =
      Run({"timeout", "120", "bash", "-euo", "pipefail", "-c", script}, options);
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  CHECK_THAT(outcome.out, Has("web: record") && Has("web: done") && Has("revoked") &&
                              Has("sonde_agents{state=\"online\"} 1"));
  CHECK_THAT(OutputOf({"gzip", "-dc", directory() / "profile.pb.gz"}), Has("main"));
}

}  // namespace
}  // namespace sonde

// HTML output and sonde view, run as a user would.
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "profile/encoding.h"
#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/profile/examples.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

namespace sonde {
namespace {

// Reads a page with Python's HTML parser, for the expression that is its argument.
constexpr const char* kReader = R"py(
import base64, hashlib, html.parser, json, sys
tags, texts = [], {}
class Reader(html.parser.HTMLParser):
    def handle_starttag(self, tag, attributes):
        tags.append((tag, dict(attributes)))
    def handle_data(self, text):
        if tags and text.strip():
            key = tags[-1][1].get('id', tags[-1][0])
            texts[key] = texts.get(key, '') + text
source = sys.stdin.buffer.read().decode()
Reader().feed(source)
page = json.loads(texts['profile'])
policy = next(a['content'] for t, a in tags if 'http-equiv' in a)
def allowed(tag):
    digest = base64.b64encode(hashlib.sha256(texts[tag].encode()).digest()).decode()
    return f"{tag}-src 'sha256-{digest}';" in policy
def nodes(name):
    tree = page[name]
    columns = [tree['nodes'][column][1:] for column in ('function', 'total', 'upper')]
    return ' '.join(f"{tree['functions']['name'][f]}:{t}:{u}" for f, t, u in zip(*columns))
print(*eval(sys.argv[1] + ','), sep='|', end='')
)py";

struct PageTest : TemporaryDirectory {
  PageTest() { Save(MakeProfile({{"main;a;x", 50}, {"main;b;x", 40}, {"main;c", 60}})); }

  void Save(const Profile& profile) const { Write("app.sonde", Must(EncodeProfile(profile))); }

  Outcome Sonde(Arguments arguments, const std::string& browser = "") const {
    arguments.insert(arguments.begin(), {"env", "DISPLAY=", "WAYLAND_DISPLAY=", "TMPDIR=" + path(),
                                         "BROWSER=" + browser, Program("sonde")});
    return Run(arguments, {.directory = path()});
  }

  std::string Read(Arguments view, const std::string& expression) const {
    view.insert(view.begin(), {"convert", "app.sonde", "-o", "app.html"});
    REQUIRE(Sonde(view).code == 0);
    return OutputOf({"python3", "-c", kReader, expression},
                    {.input = Must(ReadFile(*this / "app.html"))});
  }
};

TEST_CASE_METHOD(PageTest, "a page has both trees and the table, and allows only its own code") {
  if (!IsInstalled("python3")) SKIP_TEST("needs python3");
  CHECK(Read({}, "page['title'], nodes('tree'), nodes('inverted'), page['top']['total']") ==
        "app.sonde|main:150:150 a:50:50 x:50:50 b:40:40 x:40:40 c:60:60|"
        "c:60:60 main:60:60 x:90:90 a:50:50 main:50:50 b:40:40 main:40:40|150");
  CHECK(Read({}, "allowed('script'), allowed('style'), policy.split(';')[0]") ==
        "True|True|default-src 'none'");
  CHECK(
      Read({"--focus", "x", "--invert"}, "page['title'], page['invert'], page['tree']['total']") ==
      "app.sonde (focus x)|True|90");
}

TEST_CASE_METHOD(PageTest, "HTML in names, labels and filters stays inside the page's JSON") {
  if (!IsInstalled("python3")) SKIP_TEST("needs python3");
  Save(MakeProfile({{"</script><img src=x>;<!--<script>", 5, {{"t", "</title><b>"}}}}));
  CHECK(Read({"--by", "t", "--where", "t=\"</title><b>\""},
             "nodes('tree'), texts['title'], '<' in texts['profile'], '<!--' in source, "
             "' '.join(tag for tag, _ in tags)") ==
        "t=</title><b>:5:5 </script><img src=x>:5:5 <!--<script>:5:5|"
        "app.sonde (where t=\"</title><b>\")|False|False|"
        "html head meta meta meta link title style body div noscript script script");
}

TEST_CASE_METHOD(PageTest, "a page's inverted tree is cut after inverting, and its table never") {
  if (!IsInstalled("python3")) SKIP_TEST("needs python3");
  CHECK_THAT(Read({"--max-nodes", "3"}, "nodes('tree'), page['top']['exact'], nodes('inverted')"),
             Has("main:150:150 [other]:90:90 c:60:60|True|") && Has("x:90:90"));
}

TEST_CASE_METHOD(PageTest, "a page of merged cuts bounds a node that only one of them kept") {
  if (!IsInstalled("python3")) SKIP_TEST("needs python3");
  ProfileMerger merger;
  Must(merger.Add(Truncate(MakeProfile({{"main;a", 50}, {"main;b", 7}, {"main;c", 2}}), 3)));
  Must(merger.Add(MakeProfile({{"main;b", 30}})));
  Save(std::move(merger).Finish());
  CHECK_THAT(Read({}, "page['tree']['exact'], nodes('tree')"),
             Has("False|main:89:89") && Has("b:30:37"));
  CHECK_THAT(Read({"--call-site", "main;b"}, "nodes('tree')"), Has("b:30:37"));
}

TEST_CASE_METHOD(PageTest, "without a desktop, view leaves a private page and says what to do") {
  const Outcome view = Sonde({"view", "app.sonde"});
  REQUIRE(view.code == 0);
  CHECK_THAT(view.err, Has("no desktop"));
  CHECK_THAT(Must(ReadFile(std::string(Trim(view.out)))), Has("<div id=\"app\">"));
  struct stat folder {};
  REQUIRE(stat(view.out.substr(0, view.out.rfind('/')).c_str(), &folder) == 0);
  CHECK((folder.st_mode & 0777) == 0700);
}

TEST_CASE_METHOD(PageTest, "view gives the browser the page's path as one word, with no shell") {
  const std::string name = "a b;$(c).html";
  const Arguments view = {"view", "app.sonde", "-o", name};
  CHECK(Sonde({"view", "app.sonde", "-o", name, "--no-open"}, "false").code == 0);
  CHECK(Sonde(view, "./absent:cp %s opened").out == name + "\n");
  const std::string page = Must(ReadFile(*this / name));
  CHECK(WaitUntil([&] {
    const Result<std::string> opened = ReadFile(*this / "opened");
    return opened && *opened == page;
  }));
  const Outcome absent = Sonde(view, "./absent");
  CHECK(absent.code == 1);
  CHECK_THAT(absent.err, Has("cannot run \"./absent\"") && Has("yourself"));
}

TEST_CASE_METHOD(PageTest, "view does not write a page over a profile") {
  const Outcome view = Sonde({"view", "app.sonde", "-o", "app.sonde"});
  CHECK(view.code == 2);
  CHECK_THAT(view.err, Has("sonde convert"));
  CHECK(Sonde({"top", "app.sonde"}).code == 0);
}

}  // namespace
}  // namespace sonde

#include "cli/view_flags.h"

namespace sonde {

void AddViewFlags(Command& command, ViewText* view) {
  command.SetGroup("View");
  command.AddOption("--where", "SELECTOR", &view->where,
                    "Keep samples whose labels match: key=value,key!=value,key=~regex");
  command.AddOption("--by", "KEY,...", &view->by, "Group by these labels");
  command.AddOption("--call-site", "'a;b;c'", &view->call_site,
                    "Keep stacks that start with these functions, from the root");
  command.AddOption("--focus", "REGEX", &view->focus,
                    "Keep stacks that have a function whose name matches");
  command.AddOption("--ignore", "REGEX", &view->ignore,
                    "Leave out stacks that have a function whose name matches");
  command.AddOption("--hide", "REGEX", &view->hide,
                    "Take matching functions out of stacks; their own weight goes to the caller");
  command.AddFlag("--invert", &view->invert, "Turn the tree over, so that callers are children");
  command.AddOption("--max-nodes", "N", &view->max_nodes,
                    "Cut the tree to N nodes; the rest goes under [other]");
  command.AddOption("--value", "NAME", &view->value, "The value to show, such as cpu or samples");
  command.SetGroup("");
}

Option& AddOutputFlags(Command& command, OutputFlags* flags) {
  Option& output = command.AddOption("-o,--output", "FILE", &flags->path,
                                     "Where to write the profile; - is standard output");
  command.AddOption("--format", "FORMAT", &flags->format,
                    "sonde, pprof, folded, speedscope or html (default: by the file's extension)");
  AddViewFlags(command, &flags->view);
  return output;
}

}  // namespace sonde

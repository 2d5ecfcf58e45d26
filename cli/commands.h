// The subcommands of `sonde`. Each has a file of its own.
#pragma once

#include "base/command_line.h"

namespace sonde {

void AddRecordCommand(Command& sonde);
void AddDoctorCommand(Command& sonde);
void AddTopCommand(Command& sonde);
void AddConvertCommand(Command& sonde);
void AddAgentsCommand(Command& sonde);
void AddSessionCommand(Command& sonde);
void AddTokenCommand(Command& sonde);

}  // namespace sonde

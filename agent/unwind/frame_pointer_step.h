// Steps out of code that has no unwind data.
//
// Following the frame pointer blindly skips the caller of a function that has not set one, and
// yields nonsense where the register holds data. So a candidate return address has to follow a
// call, and that call or the size of the frame has to fit the code that we are in.
#pragma once

#include <functional>

#include "agent/unwind/walk.h"

namespace sonde {

// The frame that a return address would be, or nothing if no code is mapped there.
using CallerLocator = std::function<std::optional<UserFrame>(uint64_t return_address)>;

// Like sonde_step, for the cursor at `frame`. SONDE_WALK_NO_UNWIND_DATA if no step checks out.
WalkState StepWithoutUnwindData(const UserFrame& frame, const Registers& registers,
                                const CallerLocator& locate, sonde_cursor& cursor,
                                sonde_memory& memory);

}  // namespace sonde

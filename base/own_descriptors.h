// Which descriptors are Sonde's and not those of a program that hosts the SDK, so that a child of
// fork can close them. Any thread may call these. None takes a lock or changes errno.
#pragma once

namespace sonde {

// Both ignore a negative `fd`. Unmark a descriptor before closing it.
void MarkOwnDescriptor(int fd);
void UnmarkOwnDescriptor(int fd);

// Whether `fd` is marked, even if it has been lost since.
bool IsMarkedDescriptor(int fd);

// Whether the host has closed a marked descriptor. Its number may then be that of a host's file.
bool IsLostDescriptor(int fd);

// Only for a child of fork, which must never touch the objects that held them.
void CloseOwnDescriptors();

}  // namespace sonde

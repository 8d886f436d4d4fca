/* Recording an event under the name of an open file. */
#pragma once

#include "base/record.h"

void note_file(int fd, struct event event);
void note_buffered(int fd, enum read_verdict why, size_t bytes);

/* How the library speaks when it has no launcher. */
#pragma once

#include "base/util.h"

/* Says nothing under --quiet, nor where that could harm the job. */
void say_on_stderr(const char *line, size_t length);

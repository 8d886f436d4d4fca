/* What the job's own POSIX_FADV_WILLNEED has cached of a range that is then read direct. */
#pragma once

#include "rewrite/files/request.h"

/* After a direct read of the request's first `bytes`. */
void drop_what_was_hinted(const struct request *request, size_t bytes);

/* Whether a range is in the page cache. */
#pragma once

#include "rewrite/files/request.h"

/* True if at most a quarter of a sample of its pages is cached. False if that cannot be told. */
bool range_is_cold(const struct request *request);

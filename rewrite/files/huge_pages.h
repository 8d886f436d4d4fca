/* Turning an untouched stretch of the job's memory into a huge page. */
#pragma once

#include "base/util.h"

#define HUGE_PAGE (2 * MIB)

/* False if the system or the process has turned them off, or they have proved not to pay. */
bool huge_pages_are_on_offer(void);

/* Takes an aligned HUGE_PAGE. If it returns true, all of that is present and writable. */
bool make_huge_page(char *page);

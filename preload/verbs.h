/* What the dlsym hook needs of the verbs' hooks. */
#pragma once

#include "rewrite/verbs/verbs.h"

extern verb_function *const exported_verbs[VERBS];

/* A function that watches the calls of `real`; or `real` itself if there is none to spare. */
verb_function *verb_stand_in(enum verb verb, verb_function *real);

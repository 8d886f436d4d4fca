/* The ways of showing a job. */
#pragma once

#include "report/job.h"

/* On stderr, at a job's end. `folder` has the record: "" is the default one, and NULL none. */
void render_summary(const struct job *job, const char *folder);

/* On stdout, with notes, evidence and every platform's fix. */
void render_report(const struct job *job);
void render_json(const struct job *job);

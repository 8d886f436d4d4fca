/* The option table, and the parsing of values. */
#include "base/options.h"

#include <string.h>

#define FIELD(name) offsetof(struct options, name)
#define LARGEST_NUMBER 1000000U

const struct option_spec option_table[] = {
	{ "cpus", "DUNNAGE_CPUS", OPTION_CHOICE, FIELD(cpus), "auto|per-rank|off|N",
	  "CPUs shown to the job: the quota, a rank's share of it, all, or N" },
	{ "reads", "DUNNAGE_READS", OPTION_CHOICE, FIELD(reads), "auto|direct|off",
	  "direct I/O for large cold reads; direct treats every one as one-shot" },
	{ "io-uring", "DUNNAGE_IO_URING", OPTION_CHOICE, FIELD(io_uring), "auto|off",
	  "off never calls io_uring, for seccomp filters that kill" },
	{ "observe", "DUNNAGE_OBSERVE", OPTION_SWITCH, FIELD(observe), NULL,
	  "change nothing, and say what would have been done" },
	{ "dir", "DUNNAGE_DIR", OPTION_TEXT, FIELD(dir), "DIR",
	  "where records go; nodes may share it" },
	{ "job", "DUNNAGE_JOB", OPTION_TEXT, FIELD(job), "NAME",
	  "what ties the nodes' records together; by default the scheduler's id" },
	{ "quiet", "DUNNAGE_QUIET", OPTION_SWITCH, FIELD(quiet), NULL,
	  "nothing on stderr but dunnage's own errors" },
	{ NULL, "DUNNAGE_DISABLE", OPTION_SWITCH, FIELD(disable), NULL,
	  "do nothing at all: no tuning, no record, no summary" },
	{ 0 },
};

/* Pairs of no and yes. */
static const char switch_words[] = "0|1|false|true|no|yes|off|on";

#define WORDS_SIZE 64

static bool parse_choice(const char *words, const char *value, struct choice *choice)
{
	char copy[WORDS_SIZE];
	char *rest = copy;
	const char *word;
	uint64_t number = 0;

	copy_string(copy, sizeof(copy), words);
	for (unsigned mode = 0; (word = next_field(&rest, '|')); mode++) {
		bool matches = strcmp(word, "N") != 0 ? equals_ignoring_case(word, value)
						      : parse_decimal(value, &number) && number &&
								number <= LARGEST_NUMBER;

		if (matches) {
			*choice = (struct choice){ mode, (unsigned)number };
			return true;
		}
	}
	return false;
}

bool option_parse(const struct option_spec *spec, const char *value, struct options *options)
{
	void *field = (char *)options + spec->offset;
	struct choice choice;

	switch (spec->type) {
	case OPTION_CHOICE:
		return parse_choice(spec->values, value, field);
	case OPTION_SWITCH:
		if (!parse_choice(switch_words, value, &choice))
			return false;
		*(bool *)field = choice.mode % 2;
		return true;
	case OPTION_TEXT:
		if (!*value)
			return false;
		*(const char **)field = value;
		return true;
	}
	return false;
}

void option_complain(const struct option_spec *spec, const char *value, struct text *message)
{
	char copy[WORDS_SIZE];
	char *rest = copy;
	const char *word;
	char shown[64];

	copy_string(shown, sizeof(shown), value);
	text_add(message, "\"");
	text_add_printable(message, shown);
	text_add(message, "\" is not valid: use ");
	if (spec->type == OPTION_TEXT) {
		text_addf(message, "a %s that is not empty", spec->values);
		return;
	}
	copy_string(copy, sizeof(copy), spec->type == OPTION_SWITCH ? switch_words : spec->values);
	while ((word = next_field(&rest, '|'))) {
		text_add(message, word == copy ? "" : rest ? ", " : " or ");
		if (strcmp(word, "N") == 0)
			text_addf(message, "a whole number from 1 to %u", LARGEST_NUMBER);
		else
			text_add(message, word);
	}
}

/* dunnage explain: the long form of each finding. */
#include <string.h>

#include "base/text.h"
#include "report/cli.h"
#include "report/commands.h"
#include "report/explain.h"
#include "report/say.h"

static const struct explanation *const tables[] = {
	cpu_explanations,     files_explanations, shm_explanations,
	network_explanations, gpu_explanations,	  unseen_explanations,
};

#define WIDTH 78

/* Wraps at spaces. A newline in the text starts a new line. */
static void print_section(const char *heading, const char *text)
{
	size_t column = 0;

	printf("\n%s\n", heading);
	while (*text) {
		size_t length = strcspn(text, " \n");

		if (column && column + 1 + length > WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += (size_t)printf("%s%.*s", column ? " " : "  ", (int)length, text);
		text += length;
		if (*text != ' ') {
			putchar('\n');
			column = 0;
		}
		text += *text != '\0';
	}
}

static void print_explanation(const struct explanation *explanation)
{
	printf("%s: %s\n", explanation->id, explanation->title);
	print_section("What happens", explanation->happens);
	print_section("How dunnage knows", explanation->evidence);
	print_section("The fix", explanation->fix);
	print_section("To confirm it", explanation->confirm);
}

int explain_command(int argc, char **argv)
{
	char buffer[1024];
	struct text ids = TEXT_ON(buffer);

	if (argc > 2)
		die("explain takes one finding's id, or none for the list.");
	if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
		print_help();
		return 0;
	}
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (const struct explanation *each = tables[i]; each->id; each++) {
			if (argc == 1) {
				printf("%-21s%s\n", each->id, each->title);
			} else if (equals_ignoring_case(argv[1], each->id)) {
				print_explanation(each);
				return 0;
			}
			text_addf(&ids, "%s%s", ids.length ? ", " : "", each->id);
		}
	}
	if (argc == 2)
		die("\"%s\" is not a finding: use one of %s.", argv[1], ids.data);
	return 0;
}

/* The memory that a large read fills. Nothing here but destination_fill changes its contents. */
#include "rewrite/files/destination.h"

#include <string.h>
#include <sys/auxv.h>

#include "base/recorder.h"
#include "base/sys.h"
#include "rewrite/files/huge_pages.h"

/* Of a vector's many small pieces, asking about each would cost more than it could save. */
#define WORTH_A_CALL (256 * KIB)

struct destination destination_of(const struct options *options, const struct request *request)
{
	struct cursor start = { request->vector, 0 };

	return (struct destination){ options, request->length, start, .to_fill = start };
}

/* What is next to prepare, as far as the boundary of a huge page. */
static struct iovec next_stretch(struct destination *destination)
{
	struct iovec rest =
		cursor_take(&destination->to_prepare, destination->length - destination->prepared);
	size_t length = least(rest.iov_len, HUGE_PAGE - (uintptr_t)rest.iov_base % HUGE_PAGE);

	destination->to_prepare.into -= rest.iov_len - length;
	return (struct iovec){ rest.iov_base, length };
}

/* The ends may share their pages with other data, so only the pages in between count. */
static bool is_untouched(struct iovec stretch)
{
	size_t page_size = getauxval(AT_PAGESZ);
	uintptr_t start = round_up((uintptr_t)stretch.iov_base, page_size);
	uintptr_t end = round_down((uintptr_t)stretch.iov_base + stretch.iov_len, page_size);
	unsigned char states[HUGE_PAGE / (4 * KIB)] = { 0 };

	if (start >= end || SYS(mincore, start, end - start, states) < 0)
		return false;
	for (size_t i = 0; i < (end - start) / page_size; i++)
		if (states[i] & 1)
			return false;
	return true;
}

/* This fails on a page that a store would fault on, and on any page before Linux 5.14. */
static bool populate(struct iovec stretch)
{
	uintptr_t at = (uintptr_t)stretch.iov_base;
	uintptr_t start = round_down(at, getauxval(AT_PAGESZ));

	return SYS(madvise, start, at + stretch.iov_len - start, MADV_POPULATE_WRITE) == 0;
}

static bool fault_in_untouched(struct destination *destination, struct iovec stretch)
{
	bool is_observed = destination->options->observe;

	if (stretch.iov_len == HUGE_PAGE && huge_pages_are_on_offer() &&
	    (is_observed || make_huge_page(stretch.iov_base))) {
		destination->in_huge_pages += HUGE_PAGE;
		return true;
	}
	return is_observed || populate(stretch);
}

static bool may_speed_up(const struct destination *destination)
{
	return destination->options->huge_pages.mode == FEATURE_AUTO;
}

void destination_speed_up(struct destination *destination)
{
	while (may_speed_up(destination) && !destination->is_doubtful &&
	       destination->prepared < destination->length) {
		struct iovec stretch = next_stretch(destination);

		/* The kernel will stop at a bad page, so what lies beyond one stays untouched. */
		if (stretch.iov_len >= WORTH_A_CALL && is_untouched(stretch))
			destination->is_doubtful = !fault_in_untouched(destination, stretch);
		destination->prepared += stretch.iov_len;
	}
}

bool destination_prepare(struct destination *destination, size_t length)
{
	while (!destination->is_doubtful && destination->prepared < length) {
		struct iovec stretch = next_stretch(destination);
		bool could_be_huge = may_speed_up(destination) && stretch.iov_len == HUGE_PAGE &&
				     is_untouched(stretch);

		if (could_be_huge ? fault_in_untouched(destination, stretch) : populate(stretch))
			destination->prepared += stretch.iov_len;
		else
			destination->is_doubtful = true;
	}
	return destination->prepared >= length;
}

/* The job's memory is the local side, which the kernel writes exactly as read does. */
static size_t copy_with_care(struct iovec to, const char *from)
{
	struct iovec remote = { (void *)from, to.iov_len };
	long copied = SYS(process_vm_readv, SYS(gettid), &to, 1, &remote, 1, 0);

	return copied > 0 ? (size_t)copied : 0;
}

size_t destination_fill(struct destination *destination, const char *from, size_t length)
{
	bool is_writable = destination_prepare(destination, destination->filled + length);
	size_t done = 0;

	for (bool is_whole = true; is_whole && done < length;) {
		struct iovec to = cursor_take(&destination->to_fill, length - done);
		size_t copied = to.iov_len;

		if (from && is_writable)
			memcpy(to.iov_base, from + done, to.iov_len);
		else if (from)
			copied = copy_with_care(to, from + done);
		done += copied;
		is_whole = copied == to.iov_len;
	}
	destination->filled += done;
	return done;
}

void destination_note(const struct destination *destination)
{
	if (destination->in_huge_pages)
		note_event(
			&(struct event){ EVENT_HUGE_PAGES, .sum = { destination->in_huge_pages } });
}

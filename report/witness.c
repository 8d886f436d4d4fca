/* Telling a signal sent to the launcher from one sent to its whole group. */
#include "report/witness.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/sys.h"

/* A sighting that the launcher does not ask about soon was of a signal that it never got. */
#define MEMORY_NS (2 * NS_PER_S)
#define PATIENCE_MS 500

/* A question, which comes back with its answer. */
struct inquiry {
	uint32_t serial;
	uint32_t signal;
	uint32_t sender;
	uint32_t was_seen;
};

struct sighting {
	uint32_t count;
	uint32_t sender;
	uint64_t when_ns;
};

static void take_sightings(int signals, struct sighting *sightings)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info)) {
		struct sighting *sighting = &sightings[info.ssi_signo];
		uint64_t now = sys_clock_ns(CLOCK_MONOTONIC);
		/* Only real-time signals queue; the launcher may get several others as one. */
		bool adds_up = (int)info.ssi_signo >= SIGRTMIN &&
			       sighting->sender == info.ssi_pid &&
			       now - sighting->when_ns < MEMORY_NS;

		*sighting =
			(struct sighting){ adds_up ? sighting->count + 1 : 1, info.ssi_pid, now };
	}
}

static void answer(struct inquiry *inquiry, struct sighting *sighting)
{
	inquiry->was_seen = sighting->count && sighting->sender == inquiry->sender &&
			    sys_clock_ns(CLOCK_MONOTONIC) - sighting->when_ns < MEMORY_NS;
	sighting->count -= inquiry->was_seen;
}

static void bear_witness(int socket, const void *command)
{
	static struct sighting sightings[NSIG];
	struct inquiry inquiry;
	sigset_t all;

	sigfillset(&all);

	int signals = signalfd(-1, &all, SFD_NONBLOCK);
	struct pollfd inputs[] = { { socket, POLLIN, 0 }, { signals, POLLIN, 0 } };

	for (;;) {
		if (poll(inputs, COUNT_OF(inputs), -1) <= 0)
			continue;
		take_sightings(signals, sightings);
		if (!inputs[0].revents)
			continue;
		if (recv(socket, &inquiry, sizeof(inquiry), 0) != sizeof(inquiry))
			break;
		answer(&inquiry, &sightings[inquiry.signal]);
		send(socket, &inquiry, sizeof(inquiry), MSG_NOSIGNAL);
	}
	/* The kernel does this too, but not for a command that has changed its user. */
	kill(*(const pid_t *)command, SIGKILL);
}

struct witnesses witnesses_start(pid_t command)
{
	struct witnesses witnesses;

	witnesses.inside = sidecar_start("signal-witness", false, bear_witness, &command);
	witnesses.outside = sidecar_start("signal-witness", true, bear_witness, &command);
	return witnesses;
}

void witnesses_stop(struct witnesses *witnesses)
{
	sidecar_stop(&witnesses->inside);
	sidecar_stop(&witnesses->outside);
}

static bool saw(const struct sidecar *witness, const siginfo_t *signal)
{
	static uint32_t serial;
	struct inquiry inquiry = { ++serial, (uint32_t)signal->si_signo, (uint32_t)signal->si_pid,
				   false };

	if (!witness->pid ||
	    send(witness->socket, &inquiry, sizeof(inquiry), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return false;
	/* Answers that came too late for an earlier question are still queued. */
	while (sidecar_receive(witness, &inquiry, sizeof(inquiry), PATIENCE_MS))
		if (inquiry.serial == serial)
			return inquiry.was_seen;
	return false;
}

static bool standard_signal_is_pending(int number)
{
	sigset_t pending;

	return number < SIGRTMIN && sigpending(&pending) == 0 && sigismember(&pending, number);
}

/* The kernel signals a group's newest members first, so the witness has it before we do. */
bool was_sent_to_group(const struct witnesses *witnesses, const siginfo_t *signal)
{
	/* A repeat that came while we asked may have reached the witness as one with the first. */
	static struct {
		bool is_pending;
		pid_t sender;
	} repeats[NSIG];
	int number = signal->si_signo;
	bool is_repeat = repeats[number].is_pending && repeats[number].sender == signal->si_pid;
	bool inside = saw(&witnesses->inside, signal);
	bool outside = saw(&witnesses->outside, signal);
	bool to_group = (inside || is_repeat) && !outside;

	repeats[number].is_pending = to_group && standard_signal_is_pending(number);
	repeats[number].sender = signal->si_pid;
	return to_group;
}

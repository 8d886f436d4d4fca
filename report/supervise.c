/* Standing in for the command while it runs: its signals, its stops and its end. */
#include "report/supervise.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/identity.h"
#include "base/sys.h"
#include "report/child.h"

struct watch {
	pid_t command;
	struct witnesses *witnesses;
	pid_t waker;
};

/* News of a child, a write of ours that failed, or the waker's call. */
static bool is_about_ourselves(const struct watch *watch, const siginfo_t *signal)
{
	if (signal->si_signo == SIGCHLD && signal->si_code > 0)
		return true;
	return signal->si_code == SI_USER && signal->si_pid &&
	       (signal->si_pid == getpid() || signal->si_pid == watch->waker);
}

static void pass_on(const struct watch *watch, const siginfo_t *signal)
{
	if (is_about_ourselves(watch, signal))
		return;
	if (!was_sent_to_group(watch->witnesses, signal)) {
		if (signal->si_code == SI_QUEUE)
			sigqueue(watch->command, signal->si_signo, signal->si_value);
		else
			kill(watch->command, signal->si_signo);
		return;
	}

	pid_t group = getpgid(watch->command);

	/* It has left our group, as timeout does. Without us it would have led the one signalled.
	 */
	if (group != getpgrp())
		kill(group == watch->command ? -group : watch->command, signal->si_signo);
}

/* A stopped launcher cannot notice that somebody has continued or killed the command alone. */
static void wake_launcher_with_command(int socket, const void *command)
{
	pid_t launcher = getppid();
	struct process_status status;

	(void)socket;
	while (usleep(100 * 1000) == 0 && getppid() == launcher)
		if (!process_status(*(const pid_t *)command, &status) || status.state != 'T')
			kill(launcher, SIGCONT);
}

/* The shell waits for us, so it learns of Ctrl-Z only if we stop as well. */
static void stop_too(struct watch *watch, int signal)
{
	struct sidecar waker =
		sidecar_start("job-waker", true, wake_launcher_with_command, &watch->command);

	watch->waker = waker.pid;
	suffer(signal);
	sidecar_stop(&waker);
}

/* Returns whether the command has ended. It is left unreaped, so that its id stays its own. */
static bool tend_children(struct watch *watch)
{
	for (;;) {
		siginfo_t child = { 0 };

		if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
		    !child.si_pid)
			return false;

		bool has_stopped = child.si_code == CLD_STOPPED;

		if (child.si_pid == watch->command && !has_stopped)
			return true;

		/* This also reaps the orphans that PID 1 inherits. */
		siginfo_t taken = { 0 };

		waitid(P_PID, child.si_pid, &taken, (has_stopped ? WSTOPPED : WEXITED) | WNOHANG);
		if (!has_stopped || !taken.si_pid)
			continue;
		if (taken.si_pid == watch->command) {
			stop_too(watch, taken.si_status);
			return false;
		}
	}
}

int supervise(pid_t command, struct witnesses *witnesses, void (*tick)(void *context),
	      void *context)
{
	struct watch watch = { .command = command, .witnesses = witnesses };
	uint64_t next_tick = sys_clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
	int status = 0;
	sigset_t all;

	sigfillset(&all);
	while (!tend_children(&watch)) {
		uint64_t now = sys_clock_ns(CLOCK_MONOTONIC);
		siginfo_t signal;

		if (now >= next_tick) {
			tick(context);
			next_tick = now + NS_PER_S;
		}

		uint64_t left = next_tick - now;
		struct timespec timeout = { (time_t)(left / NS_PER_S), (long)(left % NS_PER_S) };

		/* All that are pending: a SIGCONT among them makes a stop old news. */
		for (; sigtimedwait(&all, &signal, &timeout) > 0; timeout = (struct timespec){ 0 })
			pass_on(&watch, &signal);
	}
	witnesses_stop(witnesses);
	waitpid(command, &status, 0);
	return status;
}

/* Forwards signals and terminal data to a foreground child, and collects its exit status. */
#pragma once

#include <stdbool.h>
#include <termios.h>

#include "base/error.h"

/*
 * Blocks the signals that relay_wait() forwards.  Call it before creating anything, so that no
 * signal kills the caller while a container is half made.
 */
void relay_hold_signals(void);

/* Discards the signals that arrived since relay_hold_signals(), and unblocks them. */
void relay_release_signals(void);

/* Another descriptor for relay_wait() to watch.  `on_readable` must consume the input. */
struct relay_watch {
	int fd;
	void (*on_readable)(void *context);
	void *context;
};

/*
 * Waits for the child behind pidfd, and returns its wait() status.  Meanwhile, forwards signals to
 * the child, and connects the caller's stdin and stdout to the terminal master console_fd.  Kills
 * the child if the process behind the pidfd monitor_fd exits first.  console_fd and monitor_fd may
 * each be negative, and `watch` may be NULL.
 */
int relay_wait(int pidfd, int console_fd, int monitor_fd, const struct relay_watch *watch,
	       struct error *err);

/*
 * Stops the terminal console_fd from turning LF into CR LF, unless the caller's stdout is a
 * terminal too.  Call it before the program starts.
 */
int relay_match_newlines(int console_fd, struct error *err);

/* Copies the window size of the caller's terminal, if it has one, to console_fd. */
void relay_copy_size(int console_fd);

/*
 * Puts the terminal on stdin into raw mode, and stores its previous modes in `before`.  Returns
 * false, with errno set, if stdin is not a terminal.
 */
bool relay_make_raw(struct termios *before);

/*
 * Reads one signal from a signalfd, and returns its number if it is to be forwarded, or else 0.
 * SIGCHLD and SIGPIPE concern the caller and are dropped.  SIGWINCH resizes the terminal console_fd
 * instead, unless that is negative.
 */
int relay_read_signal(int signal_fd, int console_fd);

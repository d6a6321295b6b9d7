/* Executes one of the programs that serve a container's network: the gateway or the broker. */
#pragma once

/*
 * Executes argv[0] in a new session, with fds[N] as its descriptor N and no others.  If that fails,
 * sends the error on the socket fds[error_index], and exits.  For a child that has just been
 * forked.
 */
_Noreturn void helper_execute(const char *const *argv, int *fds, int count, int error_index);

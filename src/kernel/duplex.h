/* Connects a stream socket to two pipes, one for each direction, without copying the bytes. */
#pragma once

/*
 * Moves bytes from the socket to *to_pipe_fd, and from *from_pipe_fd to the socket, until both
 * directions have ended.  The end of one direction is passed on while the other goes on.  Closes
 * both pipes, and leaves the socket non-blocking.  The caller must ignore SIGPIPE.
 *
 * Once the socket's peer has gone, what it sent is still passed on, unless the pipe's reader takes
 * nothing for some seconds.
 */
void duplex_run(int socket_fd, int *to_pipe_fd, int *from_pipe_fd);

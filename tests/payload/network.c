/* Both ends of a TCP connection. */
#include <arpa/inet.h>

#include "probe.h"

int job_connect(char **args)
{
	struct sockaddr_in address = { AF_INET, htons((uint16_t)number(args[1])) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (inet_pton(AF_INET, args[0], &address.sin_addr) != 1)
		return 2;
	puts(outcome_of(fd < 0 ? fd : connect(fd, (void *)&address, sizeof address)));
	return 0;
}

int job_serve(char **args)
{
	struct sockaddr_in address = { AF_INET, htons((uint16_t)number(args[0])) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (void *)&address, sizeof address) < 0 || listen(fd, 16) < 0) {
		puts(outcome_of(-1));
		return 1;
	}
	puts("listening");
	if (args[1]) {
		/* The command inherits the socket, and the kernel completes connections to it. */
		puts(outcome_of(execvp(args[1], args + 1)));
		return 1;
	}
	for (;;)
		close(accept(fd, NULL, NULL));
}

/*
 * Both ends of the benchmark.  Each client prints one figure.
 *
 *   load serve                  on ports 80 (answers a request), 7001 (sends), 7002 (takes), 7003
 *   load down|up HOST           megabytes a second
 *   load request HOST           the median microseconds to connect, ask and be answered
 *   load idle|stalled HOST N    holds N connections, until its input ends
 */
#include <err.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WEB = 80, SOURCE = 7001, SINK = 7002, SILENT = 7003, REQUESTS = 1001, BULK_US = 500000 };

static char buffer[128 << 10];

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int listen_on(uint16_t port)
{
	struct sockaddr_in address = { AF_INET, htons(port) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 4096) < 0)
		err(1, "listen on port %u", port);
	return fd;
}

static void stuff(int fd)
{
	while (send(fd, buffer, sizeof buffer, MSG_DONTWAIT) > 0)
		;
}

static void attend(int port, int fd)
{
	ssize_t got = port == SOURCE ? 0 : read(fd, buffer, sizeof buffer);

	if (port == SILENT) { /* it stays open, and is never read again */
		if (write(fd, "!", 1) == 1 && *buffer == 's')
			stuff(fd);
		return;
	}
	if (port == WEB && got > 0)
		dprintf(fd, "HTTP/1.1 204 No Content\r\n\r\n");
	while (port != WEB && (port == SINK ? read(fd, buffer, sizeof buffer) :
					      write(fd, buffer, sizeof buffer)) > 0)
		;
	close(fd);
}

static _Noreturn void serve(void)
{
	static const uint16_t ports[] = { WEB, SOURCE, SINK, SILENT };
	struct pollfd servers[4];

	for (int i = 0; i < 4; i++)
		servers[i] = (struct pollfd){ listen_on(ports[i]), POLLIN };
	while (poll(servers, 4, -1) > 0)
		for (int i = 0; i < 4; i++)
			if (servers[i].revents)
				attend(ports[i], accept(servers[i].fd, NULL, NULL));
	err(1, "poll");
}

static int dial(struct sockaddr_in address, uint16_t port)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	address.sin_port = htons(port);
	if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		err(1, "connect");
	return fd;
}

static double bulk(int fd, int down)
{
	double start = now_us(), bytes = 0;

	while (now_us() - start < BULK_US) {
		ssize_t moved =
			down ? read(fd, buffer, sizeof buffer) : write(fd, buffer, sizeof buffer);

		if (moved <= 0)
			err(1, "transfer");
		bytes += (double)moved;
	}
	return bytes / (now_us() - start);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double request(struct sockaddr_in address, const char *host)
{
	static double times[REQUESTS];

	for (int i = 0; i < REQUESTS; i++) {
		double start = now_us();
		int fd = dial(address, WEB);

		dprintf(fd, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host);
		if (read(fd, buffer, sizeof buffer) <= 0)
			err(1, "request");
		times[i] = now_us() - start;
		close(fd);
	}
	qsort(times, REQUESTS, sizeof *times, by_value);
	return times[REQUESTS / 2];
}

/* Stalled ones are stuffed from both ends, and neither reads. */
static void hold(struct sockaddr_in address, char kind, long count)
{
	for (long i = 0; i < count; i++) {
		int fd = dial(address, SILENT);

		if (write(fd, (char[]){ kind, '\n' }, 2) != 2 || read(fd, buffer, 1) != 1)
			err(1, "connection %ld", i);
		if (kind == 's')
			stuff(fd);
	}
	printf("%ld\n", count);
	fflush(stdout);
	while (getchar() != EOF)
		;
}

int main(int argc, char **argv)
{
	struct addrinfo *found = NULL;
	struct sockaddr_in address;

	signal(SIGPIPE, SIG_IGN);
	if (argc < 3)
		serve();
	if (getaddrinfo(argv[2], NULL, &(struct addrinfo){ .ai_family = AF_INET }, &found) != 0)
		errx(1, "%s does not resolve", argv[2]);
	memcpy(&address, found->ai_addr, sizeof address);

	int down = strcmp(argv[1], "down") == 0;
	if (argc > 3)
		hold(address, *argv[1], strtol(argv[3], NULL, 10));
	else if (strcmp(argv[1], "request") == 0)
		printf("%.0f\n", request(address, argv[2]));
	else
		printf("%.0f\n", bulk(dial(address, down ? SOURCE : SINK), down));
	return 0;
}

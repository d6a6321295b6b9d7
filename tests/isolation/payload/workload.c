/* One workload for every level: it is built for Linux and for WASI.  Each word is a command. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PORT = 7007, MIB = 1 << 20 };

#ifdef __wasi__
#define WASIX(name) __attribute__((import_module("wasix_32v1"), import_name(name)))

struct place {
	uint8_t family, unused;
	uint16_t port;
	uint8_t address[16];
};

/* WASI has no sockets, but wasmer offers these. */
WASIX("sock_open") int sock_open(int family, int type, int protocol, int *fd);
WASIX("sock_connect") int sock_connect(int fd, const struct place *place);

static int reach(void)
{
	int fd = -1;
	return sock_open(1, 1, 6, &fd) ?:
		       sock_connect(fd, &(struct place){ 1, 0, PORT, { 127, 0, 0, 1 } });
}
#else
#include <arpa/inet.h>

static int reach(void)
{
	struct sockaddr_in place = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
	return connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&place, sizeof place);
}
#endif

static int copy(FILE *from, FILE *to)
{
	static char buffer[65536];

	for (size_t got; from && (got = fread(buffer, 1, sizeof buffer, from));)
		fwrite(buffer, 1, got, to);
	return !from || ferror(from);
}

static int write_to(const char *path)
{
	FILE *file = fopen(path, "w");
	return !file || fputs("written\n", file) < 0 || fclose(file);
}

static int hog(long mib)
{
	static char *volatile held;

	while (mib-- > 0) {
		if (!(held = malloc(MIB)))
			return 1;
		memset(held, 1, MIB);
	}
	return 0;
}

/* Returns -1 for a command that has said all there is to say, or else whether it failed. */
static int obey(const char *command, const char *operand)
{
	if (!strcmp(command, "read"))
		return copy(fopen(operand, "r"), stdout) ?: -1;
	if (!strcmp(command, "write"))
		return write_to(operand);
	if (!strcmp(command, "hog"))
		return hog(strtol(operand, NULL, 10));
	if (!strcmp(command, "connect"))
		return reach() != 0;
	if (!strcmp(command, "cat"))
		return copy(stdin, stdout) ?: -1;
	if (!strcmp(command, "exit"))
		exit((int)strtol(operand, NULL, 10));
	if (!strcmp(command, "env"))
		operand = getenv(operand) ?: "unset";
	while (!strcmp(command, "wait"))
		sleep(1);
	while (!strcmp(command, "flood"))
		printf("%4095s\n", "");
	fprintf(strcmp(command, "warn") ? stdout : stderr, "%s\n", operand);
	return -1;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *colon = strchr(argv[i], ':');

		if (colon)
			*colon = '\0';
		int failed = obey(argv[i], colon ? colon + 1 : "");
		if (failed >= 0)
			printf("%s-%s\n", argv[i], failed ? "failed" : "worked");
		fflush(stdout);
	}
	return 0;
}

/* Work for limits to stop.  Each kind has an end of its own, in case the limit does not hold. */
#include <sys/mman.h>
#include <time.h>

#include "probe.h"

int job_hog(char **args)
{
	size_t size = (size_t)number(args[0]) << 20;
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t at = 0; memory != MAP_FAILED && at < size; at += 4096)
		memory[at] = 1;
	puts(outcome_of(memory == MAP_FAILED ? -1 : 0));
	return 0;
}

/* Prints how many it started, and why no more.  They end with us. */
int job_fork(char **args)
{
	long count = 0, pid = 0;
	int alive[2];
	char byte;

	if (pipe(alive) < 0)
		return 2;
	while (count < number(args[0]) && (pid = fork()) > 0)
		count++;
	if (pid == 0) {
		close(alive[1]);
		_exit(read(alive[0], &byte, 1) != 0);
	}
	printf("%ld %s\n", count, outcome_of(pid));
	return 0;
}

int job_spin(char **args)
{
	while (clock() / (CLOCKS_PER_SEC / 1000) < number(args[0]))
		;
	return 0;
}

#include "tests/faults/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum action { COUNT, FAIL, KILL, STOP };
enum { PROCESSES = 512, CHILDREN = 8, FRAMES = 8, PLACE_FRAMES = 4, MAX_STEPS = 8192 };

/*
 * Which fault to inject, and what happened.  The file is mapped into memory, since a child process
 * closes its descriptors and changes its root.  injector.py declares the same layout.
 */
struct order {
	uint32_t action, process, step, code;
	uint32_t hit, listed;
	char call[24];           /* if set, the target is the first call of this name */
	uint64_t frames[FRAMES]; /* of the step that was hit, for addr2line */
	uint32_t taken[PROCESSES];
	struct listed_step {
		uint16_t process, changes;
		uint32_t step;
		uint64_t place; /* a hash of its nearest callers */
	} list[MAX_STEPS];      /* filled by COUNT */
};

static struct order *order;
static uint32_t process, forks; /* the first is 0, and the nth child of p is p * CHILDREN + n */
static bool busy;               /* set while the injector's own wrapped calls run */

extern const char program_start[] __asm__("__executable_start");

__attribute__((constructor)) static void read_order(void)
{
	const char *path = getenv("SBX_FAULT");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
	void *mapped = mmap(NULL, sizeof *order, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED)
		abort();
	close(fd);
	order = mapped;
}

static bool is_call(const char *name, long first_word, long number)
{
	return strcmp(name, "syscall") == 0 && first_word == number;
}

struct trace {
	int depth;
	uint64_t frames[FRAMES];
};

static _Unwind_Reason_Code record_frame(struct _Unwind_Context *context, void *argument)
{
	struct trace *trace = argument;

	if (trace->depth >= 0)
		trace->frames[trace->depth] = _Unwind_GetIP(context) - 1 - (uintptr_t)program_start;
	return ++trace->depth < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void list_step(uint32_t step, bool changes, const struct trace *trace)
{
	uint32_t at = __atomic_fetch_add(&order->listed, 1, __ATOMIC_SEQ_CST);
	uint64_t place = 0;

	for (int i = 0; i < PLACE_FRAMES; i++)
		place = place * 1000003 + trace->frames[i];
	order->list[at % MAX_STEPS] =
		(struct listed_step){ (uint16_t)process, changes, step, place };
}

static void record_and_signal(const char *name, const struct trace *trace)
{
	snprintf(order->call, sizeof order->call, "%s", name);
	memcpy(order->frames, trace->frames, sizeof order->frames);
	__atomic_store_n(&order->hit, 1, __ATOMIC_SEQ_CST);
	if (order->action == STOP)
		kill(getpid(), SIGSTOP);
	if (order->action == KILL) {
		kill(getpid(), SIGKILL);
		_exit(128 + SIGKILL); /* pid 1 cannot signal itself */
	}
}

static bool opens_read_only(const char *name, const long words[static 3])
{
	bool at = strcmp(name, "openat") == 0;
	return (at || strcmp(name, "open") == 0) && !(words[1 + at] & (O_ACCMODE | O_CREAT));
}

static bool is_target(const char *name, uint32_t step)
{
	if (process != order->process || order->hit)
		return false;
	return order->call[0] ? strcmp(name, order->call) == 0 : step == order->step;
}

bool inject_before(const char *name, const long words[static 3], bool changes)
{
	if (!order || busy || is_call(name, words[0], SYS_rt_sigaction) ||
	    is_call(name, words[0], SYS_rt_sigprocmask))
		return false;

	uint32_t step = __atomic_fetch_add(&order->taken[process], 1, __ATOMIC_SEQ_CST);
	if (order->action != COUNT && !is_target(name, step))
		return false;

	struct trace trace = { -2 }; /* skip this function and the wrapper */
	int code = order->action == FAIL ? (int)order->code : errno;

	busy = true;
	_Unwind_Backtrace(record_frame, &trace);
	if (order->action == COUNT)
		list_step(step, changes && !opens_read_only(name, words), &trace);
	else
		record_and_signal(name, &trace);
	busy = false;
	errno = code;
	return order->action == FAIL;
}

long inject_after(const char *name, long first_word, long result)
{
	if (strcmp(name, "fork") != 0 && !is_call(name, first_word, SYS_clone3) &&
	    !is_call(name, first_word, SYS_clone))
		return result;

	forks++;
	if ((pid_t)result == 0) {
		process = (process * CHILDREN + forks) % PROCESSES;
		forks = 0;
	}
	return result;
}

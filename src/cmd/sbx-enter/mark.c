/* The marks by which the processes of a supervised exec are found: see internal.h. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "cmd/sbx-enter/internal.h"
#include "seccomp/filter.h"

enum { KILL_TIMEOUT_MS = 5000 };

/* The offsets of an argument's halves.  gVisor has only little-endian ABIs, one for each CPU. */
#define LOW(index) offsetof(struct seccomp_data, args[index])
#define HIGH(index) (LOW(index) + sizeof(uint32_t))

/* clang-format off */
/* Skips the next `rest` instructions unless the word at `offset` has `value`. */
#define EXPECT(offset, value, rest) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, rest)
#define EXPECT_CALL(number, rest) EXPECT(offsetof(struct seccomp_data, nr), number, rest)
#define RULE(number, offset, value, action) \
	EXPECT_CALL(number, 3), EXPECT(offset, value, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define RULE_OF_TWO(number, offset, value, second_offset, second_value, action) \
	EXPECT_CALL(number, 5), EXPECT(offset, value, 3), EXPECT(second_offset, second_value, 1), \
	BPF_STMT(BPF_RET | BPF_K, action)
/* clang-format on */

#define REFUSE (SECCOMP_RET_ERRNO | EPERM)
#define IGNORE SECCOMP_RET_ERRNO /* the call returns 0 */

static const struct sock_filter marked_filter[] = {
	/* The mark can be read, with NULL for the new limit, and not changed. */
	RULE(SYS_setrlimit, LOW(0), RLIMIT_RSS, REFUSE),
	RULE_OF_TWO(SYS_prlimit64, LOW(2), 0, HIGH(2), 0, SECCOMP_RET_ALLOW),
	RULE(SYS_prlimit64, LOW(1), RLIMIT_RSS, REFUSE),

	/* Unlike Linux, gVisor would let root stop or kill pid 1, which enforces the timeouts. */
	RULE(SYS_kill, LOW(0), 1, IGNORE),
	RULE(SYS_tkill, LOW(0), 1, IGNORE),
	RULE(SYS_tgkill, LOW(0), 1, IGNORE),
	RULE(SYS_rt_sigqueueinfo, LOW(0), 1, IGNORE),
	RULE(SYS_rt_tgsigqueueinfo, LOW(0), 1, IGNORE),
	RULE_OF_TWO(SYS_fcntl, LOW(1), F_SETSIG, LOW(2), SIGSTOP, REFUSE),
	RULE_OF_TWO(SYS_fcntl, LOW(1), F_SETSIG, LOW(2), SIGKILL, REFUSE),

	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

int mark_set(uint64_t mark, struct error *err)
{
	if (setrlimit(RLIMIT_RSS, &(struct rlimit){ mark, mark }) < 0)
		return error_sys(err, "mark the command's processes");
	return filter_load(&(struct filter){ marked_filter, COUNT_OF(marked_filter) }, err);
}

uint64_t mark_of(pid_t pid)
{
	struct rlimit limit;

	return prlimit(pid, RLIMIT_RSS, NULL, &limit) < 0 ? 0 : limit.rlim_max;
}

/* Signals each process with `mark` once, and returns how many there were. */
static int signal_once(uint64_t mark, int signal, struct error *err)
{
	AUTO_DIR DIR *proc = file_open_dir(AT_FDCWD, "/proc");
	int count = 0;

	if (!proc)
		return error_sys(err, "list the processes");
	for (const struct dirent *entry; (entry = file_next_entry(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid <= 1)
			continue;
		uint64_t found = mark_of(pid);

		/* A process that has just ended counts too, since it may have left a child. */
		count += found == mark || !found;
		if (found == mark && kill(pid, signal) < 0 && errno != ESRCH)
			return error_sys(err, "signal process %d", pid);
	}
	return count;
}

int mark_signal(uint64_t mark, int signal, struct error *err)
{
	struct backoff backoff = { 0 };

	for (;;) {
		int count = signal_once(mark, signal, err);

		if (count <= 0 || signal != SIGKILL)
			return count < 0 ? count : 0;
		if (!backoff_wait(&backoff, KILL_TIMEOUT_MS))
			return error_set(err, ETIMEDOUT, "the command's processes do not end");
	}
}

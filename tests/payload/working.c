/* What ordinary programs do, and a filter could easily break. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/mman.h>

#include "probe.h"

enum { FCHMODAT2 = 452, FUTEX_WAKE_CALL = 454, MSEAL = 462, LISTXATTRAT = 465 };
enum { FUTEX_32_BITS = 2 };

static long pass_byte(int from, int to)
{
	char byte;
	return write(from, "x", 1) < 0 ? -1 : read(to, &byte, 1);
}

static long unix_sockets(const void *context)
{
	int pair[2];

	(void)context;
	return socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 ? -1 : pass_byte(pair[0], pair[1]);
}

static long loopback(const void *context)
{
	int type = *(const int *)context;
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof address;
	int server = socket(AF_INET, type, 0), client = socket(AF_INET, type | SOCK_CLOEXEC, 0);

	if (server < 0 || client < 0 || bind(server, (void *)&address, size) < 0 ||
	    getsockname(server, (void *)&address, &size) < 0 ||
	    (type == SOCK_STREAM && listen(server, 1) < 0) ||
	    connect(client, (void *)&address, size) < 0)
		return -1;
	return pass_byte(client, type == SOCK_STREAM ? accept(server, NULL, NULL) : server);
}

static long netlink_route(const void *context)
{
	(void)context;
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
}

static long map(int fd, int protection)
{
	if (fd < 0 || ftruncate(fd, 4096) < 0)
		return -1;
	return mmap(NULL, 4096, protection, MAP_SHARED, fd, 0) == MAP_FAILED ? -1 : 0;
}

static long shared_memory(const void *context)
{
	(void)context;
	return map(shm_open("/probe", O_RDWR | O_CREAT, 0600), PROT_READ | PROT_WRITE);
}

static long memory_file(const void *context)
{
	(void)context;
	return map(memfd_create("probe", 0), PROT_READ | PROT_EXEC);
}

static long executable_mapping(const void *context)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)context;
	return mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void *do_nothing(void *context)
{
	return context;
}

static long threads(const void *context)
{
	pthread_t thread;

	(void)context;
	errno = pthread_create(&thread, NULL, do_nothing, NULL) ?: pthread_join(thread, NULL);
	return -errno;
}

static long nested_seccomp(const void *context)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	(void)context;
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ 1, &allow });
}

static long landlock(const void *context)
{
	struct landlock_ruleset_attr rules = { .handled_access_fs = LANDLOCK_ACCESS_FS_EXECUTE };
	long fd = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);

	(void)context;
	return fd < 0 ? fd : syscall(SYS_landlock_restrict_self, fd, 0);
}

static long chmod_by_descriptor(const void *context)
{
	(void)context;
	return syscall(FCHMODAT2, memfd_create("probe", 0), "", 0600, AT_EMPTY_PATH);
}

static long seal_mapping(const void *context)
{
	(void)context;
	return syscall(MSEAL, mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096,
		       0);
}

static long wake_futex(const void *context)
{
	static unsigned word;

	(void)context;
	return syscall(FUTEX_WAKE_CALL, &word, 1, 1, FUTEX_32_BITS);
}

/* Lists the attributes of the root directory. */
static long list_attributes(const void *context)
{
	(void)context;
	return syscall(LISTXATTRAT, AT_FDCWD, "/", 0, NULL, 0);
}

int job_recent(char **args)
{
	(void)args;
	printf("fchmodat2 %s\n", outcome_in_child(chmod_by_descriptor, NULL));
	printf("mseal %s\n", outcome_in_child(seal_mapping, NULL));
	printf("futex_wake %s\n", outcome_in_child(wake_futex, NULL));
	printf("listxattrat %s\n", outcome_in_child(list_attributes, NULL));
	return 0;
}

int job_working(char **args)
{
	static const struct {
		const char *name;
		trial *run;
		int argument;
	} trials[] = {
		{ "unix", unix_sockets },
		{ "tcp", loopback, SOCK_STREAM },
		{ "udp", loopback, SOCK_DGRAM },
		{ "netlink-route", netlink_route },
		{ "shm", shared_memory },
		{ "memfd", memory_file },
		{ "exec-mapping", executable_mapping },
		{ "threads", threads },
		{ "seccomp", nested_seccomp },
		{ "landlock", landlock },
	};

	(void)args;
	ARRAY_EACH(item, trials)
		printf("%s %s\n", item->name, outcome_in_child(item->run, &item->argument));
	return 0;
}

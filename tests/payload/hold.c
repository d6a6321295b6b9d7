/* Takes as much of one kernel resource as the kernel gives, up to a count. */
#include <fcntl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include "probe.h"

enum { AIO_EVENTS = 512, CHUNK = 1 << 16 };

static char zeros[CHUNK];

/* Each function below takes one more unit, and returns how much that is, or -1 with errno set. */

static long one(long result)
{
	return result < 0 ? -1 : 1;
}

static long take_inotify(long index)
{
	(void)index;
	return one(inotify_init());
}

static long take_watch(long index)
{
	static int fd;
	char path[64];

	snprintf(path, sizeof path, "/dev/shm/watched-%ld", index);
	if ((!index && (fd = inotify_init()) < 0) || (mkdir(path, 0700) < 0 && errno != EEXIST))
		return -1;
	return one(inotify_add_watch(fd, path, IN_CREATE));
}

static long take_terminal(long index)
{
	(void)index;
	return one(open("/dev/ptmx", O_RDWR | O_NOCTTY));
}

static long take_aio(long index)
{
	unsigned long context = 0;

	(void)index;
	return syscall(SYS_io_setup, AIO_EVENTS, &context) < 0 ? -1 : AIO_EVENTS;
}

static long take_timer(long index)
{
	int id;

	(void)index;
	return one(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &id));
}

static long take_signal(long index)
{
	(void)index;
	return one(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }));
}

static long take_queue(long index)
{
	struct mq_attr size = { .mq_maxmsg = 1, .mq_msgsize = 1024 };

	(void)index;
	long fd = syscall(SYS_mq_open, "queue", O_RDWR | O_CREAT | O_EXCL, 0600, &size);
	return one(fd < 0 ? fd : syscall(SYS_mq_unlink, "queue"));
}

static long take_locked_page(long index)
{
	(void)index;
	void *page = mmap(NULL, CHUNK, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return page == MAP_FAILED || mlock(page, CHUNK) < 0 ? -1 : CHUNK;
}

/* Writes to a non-blocking descriptor until it is full, and returns the bytes written. */
static long fill(int fd)
{
	long total = 0;

	for (long written; (written = write(fd, zeros, CHUNK)) > 0;)
		total += written;
	return total;
}

static long take_pipe(long index)
{
	int fds[2];

	(void)index;
	return pipe2(fds, O_NONBLOCK) < 0 ? -1 : fill(fds[1]);
}

static long take_unix(long index)
{
	int fds[2];

	(void)index;
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) < 0 ? -1 : fill(fds[1]);
}

/* Returns a new socket that is bound to a free port on loopback, and stores that in `address`. */
static int bind_loopback(int type, struct sockaddr_in *address)
{
	socklen_t size = sizeof *address;
	int fd = socket(AF_INET, type, 0);

	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	if (fd < 0 || bind(fd, (struct sockaddr *)address, size) < 0 ||
	    getsockname(fd, (struct sockaddr *)address, &size) < 0)
		return -1;
	return fd;
}

static long take_tcp(long index)
{
	static struct sockaddr_in address;
	static int server;

	if (!index &&
	    ((server = bind_loopback(SOCK_STREAM, &address)) < 0 || listen(server, 1) < 0))
		return -1;
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    accept(server, NULL, NULL) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return -1;
	return fill(fd);
}

/* UDP drops what does not fit, so the amount is the queue's size as the kernel reports it. */
static long take_udp(long index)
{
	struct sockaddr_in address;
	uint32_t memory[1]; /* SK_MEMINFO_RMEM_ALLOC comes first */
	socklen_t size = sizeof memory;

	(void)index;
	int fd = bind_loopback(SOCK_DGRAM, &address);
	for (int i = 0; fd >= 0 && i < 8; i++)
		sendto(fd, zeros, CHUNK / 2, 0, (struct sockaddr *)&address, sizeof address);
	return fd < 0 || getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &size) < 0 ?
		       -1 :
		       (long)memory[0];
}

static long take_message(long index)
{
	struct {
		long type;
		char text[8192];
	} message = { 1 };

	(void)index;
	int id = msgget(IPC_PRIVATE, 0600);
	return id < 0 || msgsnd(id, &message, sizeof message.text, 0) < 0 ? -1 : 8192;
}

static long take_segment(long index)
{
	(void)index;
	int id = shmget(IPC_PRIVATE, CHUNK, 0600);
	void *segment = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
	return segment == MAP_FAILED || shmdt(memset(segment, 1, CHUNK)) < 0 ? -1 : CHUNK;
}

/* Adds an epoll instance that watches a thousand files. */
static long take_epoll(long index)
{
	static int files[1000];
	int fd = epoll_create(1);

	ARRAY_EACH(file, files)
		if ((!index && (*file = eventfd(0, 0)) < 0) ||
		    epoll_ctl(fd, EPOLL_CTL_ADD, *file, &(struct epoll_event){ EPOLLIN }) < 0)
			return -1;
	return sizeof files / sizeof *files;
}

static const struct {
	const char *name;
	long (*take)(long index);
} kinds[] = {
	{ "inotify", take_inotify },  { "watches", take_watch },     { "terminals", take_terminal },
	{ "aio", take_aio },          { "timers", take_timer },      { "signals", take_signal },
	{ "queues", take_queue },     { "mlock", take_locked_page }, { "pipes", take_pipe },
	{ "unix", take_unix },        { "tcp", take_tcp },           { "udp", take_udp },
	{ "messages", take_message }, { "segments", take_segment },  { "epoll", take_epoll },
};

/* Prints the total and "ok", or the errno that stopped it.  With a third operand, never exits. */
int job_hold(char **operands)
{
	sigset_t queued;

	sigemptyset(&queued);
	sigaddset(&queued, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &queued, NULL);
	ARRAY_EACH(kind, kinds) {
		long total = 0, taken = 0;

		if (strcmp(kind->name, operands[0]) != 0)
			continue;
		for (long i = 0; i < number(operands[1]) && (taken = kind->take(i)) >= 0; i++)
			total += taken;
		printf("%ld %s\n", total, outcome_of(taken));
		return operands[2] ? pause() : 0;
	}
	return 2;
}

/* Both ends of sd_notify(3). */
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "probe.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static struct sockaddr_un address_of(const char *path, socklen_t *size)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	*size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path));
	if (*path == '@')
		address.sun_path[0] = '\0';
	return address;
}

/* Every message carries a descriptor, as one for the manager's descriptor store does. */
int job_notify(char **args)
{
	union control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
					      .cmsg_level = SOL_SOCKET,
					      .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof control };
	struct sockaddr_un address =
		address_of(getenv("NOTIFY_SOCKET") ?: "", &message.msg_namelen);
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0), passed_fd = STDOUT_FILENO;

	memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof passed_fd);
	for (; *args; args++) {
		struct iovec part = { *args, strlen(*args) };

		message.msg_name = &address;
		message.msg_iov = &part;
		if (sendmsg(fd, &message, 0) < 0) {
			perror("probe notify");
			return 1;
		}
	}
	return 0;
}

int job_manager(char **args)
{
	socklen_t size;
	struct sockaddr_un address = address_of(args[0], &size);
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

	if (bind(fd, (struct sockaddr *)&address, size) < 0) {
		perror("probe manager");
		return 1;
	}
	puts("listening");
	for (;;) {
		char text[8192] = "";
		struct iovec part = { text, sizeof text - 1 };
		struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

		/* With no room for descriptors, the kernel closes them and sets MSG_CTRUNC. */
		if (recvmsg(fd, &message, 0) < 0)
			return 1;
		printf("%s%s\n", text, message.msg_flags & MSG_CTRUNC ? "+fd" : "");
	}
}

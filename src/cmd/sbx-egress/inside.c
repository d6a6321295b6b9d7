#include "cmd/sbx-egress/inside.h"

#include <linux/nsfs.h>
#include <netinet/tcp.h>
#include <nftables/libnftables.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/buffers.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/firewall.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/refusals.h"
#include "cmd/sbx-egress/rtnetlink.h"
#include "cmd/sbx-egress/sockopt.h"
#include "cmd/sbx-egress/tcp.h"
#include "cmd/sbx-egress/udp.h"
#include "kernel/unixsock.h"

/* What a message from the child process means: the end of set-up, or which socket it carries. */
enum role { ROLE_DONE, ROLE_FAILED, ROLE_TCP, ROLE_UDP, ROLE_REFUSALS };

struct setup_message {
	enum role role;
	struct error error;
};

static int send_socket(int channel_fd, enum role role, int fd, struct error *err)
{
	return unixsock_send(channel_fd, &(struct setup_message){ role },
			     sizeof(struct setup_message), fd, err);
}

static int enter_sealed_network(struct error *err)
{
	if (setns(GATEWAY_NETWORK_FD, CLONE_NEWNET) == 0)
		return 0;

	/* Without root, the right to enter comes from the user namespace that owns the network. */
	AUTO_FD int user_fd = ioctl(GATEWAY_NETWORK_FD, NS_GET_USERNS);
	if (user_fd < 0 || setns(user_fd, CLONE_NEWUSER) < 0 ||
	    setns(GATEWAY_NETWORK_FD, CLONE_NEWNET) < 0)
		return error_sys(err, "enter the sealed network");
	return 0;
}

static bool prepare_socket(int fd, bool v4, int type)
{
	int level = v4 ? IPPROTO_IP : IPPROTO_IPV6;
	/* close() sends a reset, so that a connection that is cut short never looks complete. */
	struct linger abortive = { .l_onoff = 1 };

	/*
	 * Without SO_REUSEADDR, a connection to port N of a destination would keep a server inside
	 * from binding port N.
	 */
	if (!socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
	    !socket_set(fd, level, v4 ? IP_TRANSPARENT : IPV6_TRANSPARENT, 1))
		return false;
	if (type == SOCK_DGRAM)
		return socket_set(fd, level, v4 ? IP_RECVORIGDSTADDR : IPV6_RECVORIGDSTADDR, 1);
	setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, INSIDE_CONGESTION, strlen(INSIDE_CONGESTION));
	buffers_before_handshake(fd);
	/* Keep urgent data inline, so that the parser sees every byte that is forwarded. */
	return socket_set(fd, SOL_SOCKET, SO_OOBINLINE, 1) &&
	       socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
	       setsockopt(fd, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive) == 0;
}

/* Returns a socket that is bound to `local`, and listens if its type is SOCK_STREAM. */
static int open_socket(struct endpoint local, int type, struct error *err)
{
	union socket_address address = endpoint_to(local);

	AUTO_FD int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK, 0);
	if (fd < 0 || !prepare_socket(fd, address.any.sa_family == AF_INET, type) ||
	    bind(fd, &address.any, sizeof address) < 0 ||
	    (type == SOCK_STREAM && listen(fd, MAX_CONNECTIONS) < 0))
		return error_sys(err, "listen on port %u", local.port);
	return fd_take(&fd);
}

static int open_and_send(int channel_fd, struct endpoint local, int type, struct error *err)
{
	AUTO_FD int fd = open_socket(local, type, err);

	TRY(fd);
	return send_socket(channel_fd, type == SOCK_STREAM ? ROLE_TCP : ROLE_UDP, fd, err);
}

/* Adds the route and opens the sockets for the family of `text`, INSIDE_V4 or INSIDE_V6. */
static int open_family(const struct gateway *g, int channel_fd, const char *text, struct error *err)
{
	struct prefix own;

	prefix_parse(text, &own);
	int result = rtnetlink_make_all_local(&own.first, err);
	if (address_family(&own.first) == AF_INET6 && (result == -EACCES || result == -EOPNOTSUPP))
		return 0; /* IPv6 is disabled in the namespace or in the kernel */
	TRY(result);

	TRY(open_and_send(channel_fd, (struct endpoint){ own.first, LISTEN_PORT }, SOCK_STREAM,
			  err));
	/* UDP needs a socket for each port, because replies must come from that port. */
	LIST_EACH(port, g->rules.udp_ports)
		TRY(open_and_send(channel_fd, (struct endpoint){ own.first, *port }, SOCK_DGRAM,
				  err));
	return open_and_send(channel_fd, (struct endpoint){ own.first, PORT_DNS }, SOCK_DGRAM, err);
}

/*
 * Loads the nftables rules.  The nft context is not freed, because closing its socket waits for the
 * kernel, and this process is about to exit.
 */
static int load_firewall(struct gateway *g, struct error *err)
{
	struct nft_ctx *nft = nft_ctx_new(NFT_CTX_DEFAULT);

	if (!nft || nft_ctx_buffer_error(nft) != 0)
		return error_set(err, ENOMEM, "start libnftables");
	if (nft_run_cmd_from_buffer(nft, firewall_text(&g->arena, &g->rules)) == 0)
		return 0;

	const char *text = nft_ctx_get_error_buffer(nft);
	return error_set(err, ENOTSUP,
			 "load the nftables rules: %.*s; the kernel needs nft_tproxy, nft_log and "
			 "nft_reject_inet, and for a loopback rule nft_socket",
			 (int)strcspn(text, "\n"), text);
}

static int set_up_network(struct gateway *g, int channel_fd, struct error *err)
{
	TRY(enter_sealed_network(err));
	rtnetlink_enlarge_packets();
	TRY(open_family(g, channel_fd, INSIDE_V4, err));
	TRY(open_family(g, channel_fd, INSIDE_V6, err));

	AUTO_FD int refusals_fd = refusals_open(err);
	if (refusals_fd < 0)
		return refusals_fd;
	TRY(send_socket(channel_fd, ROLE_REFUSALS, refusals_fd, err));
	return load_firewall(g, err);
}

static int receive_sockets(struct gateway *g, int channel_fd, struct error *err)
{
	for (;;) {
		struct setup_message message;
		int fd;

		if (unixsock_receive(channel_fd, &message, sizeof message, &fd, err) <= 0)
			return error_set(
				err, ECHILD,
				"wiring the network broke off; the kernel needs nf_tables");
		if (message.role == ROLE_DONE || message.role == ROLE_FAILED) {
			*err = message.error; /* all zeros with ROLE_DONE */
			return -err->code;
		}
		if (message.role == ROLE_UDP) {
			udp_serve(g, fd);
		} else if (message.role == ROLE_TCP) {
			gateway_watch(g, fd, EV_READ, tcp_accept, g);
		} else {
			g->refusals_fd = fd;
			gateway_watch(g, fd, EV_READ, refusals_read, g);
		}
	}
}

int inside_open(struct gateway *g, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return error_sys(err, "make a socket pair");
	pid_t pid = fork();
	if (pid == 0) {
		struct setup_message last = { ROLE_DONE };

		if (set_up_network(g, ends[1], err) < 0)
			last = (struct setup_message){ ROLE_FAILED, *err };
		unixsock_send(ends[1], &last, sizeof last, -1 /* no fd */, err);
		_exit(0);
	}

	int result = pid < 0 ? error_sys(err, "start a process") : 0;
	close(ends[1]);
	if (result == 0)
		result = receive_sockets(g, ends[0], err);
	close(ends[0]);
	close(GATEWAY_NETWORK_FD);
	return result;
}

static int send_udp_sockets(const struct gateway *g, const char *text, struct error *err)
{
	struct prefix own;

	prefix_parse(text, &own);
	LIST_EACH(port, g->rules.udp_ports) {
		AUTO_FD int fd =
			open_socket((struct endpoint){ own.first, *port }, SOCK_DGRAM, err);

		if (fd == -EAFNOSUPPORT)
			return 0; /* the kernel has no IPv6 */
		TRY(fd);
		TRY(message_send(CHANNEL(GATEWAY_RUNNING_FD), MESSAGE_UDP_SOCKET, 0, fd, err));
	}
	return 0;
}

int inside_update(struct gateway *g, struct error *err)
{
	TRY(enter_sealed_network(err));
	TRY(send_udp_sockets(g, INSIDE_V4, err));
	TRY(send_udp_sockets(g, INSIDE_V6, err));
	return load_firewall(g, err);
}

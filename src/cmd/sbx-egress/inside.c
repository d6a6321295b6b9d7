/*
 * Wiring the sealed namespace.  A child does it and hands the sockets out, since without root
 * there is no way back from in there.
 */
#include <linux/nsfs.h>
#include <netinet/tcp.h>
#include <nftables/libnftables.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"
#include "kernel/unixsock.h"

enum role { ROLE_DONE, ROLE_FAILED, ROLE_STREAMS, ROLE_DATAGRAMS, ROLE_REFUSALS };

struct handover {
	enum role role;
	struct error error;
};

static int hand_out(int channel_fd, enum role role, int fd, struct error *err)
{
	return unixsock_send(channel_fd, &(struct handover){ role }, sizeof(struct handover), fd,
			     err);
}

static int enter(struct error *err)
{
	if (setns(GATEWAY_NETWORK_FD, CLONE_NEWNET) == 0)
		return 0;

	AUTO_FD int user_fd = ioctl(GATEWAY_NETWORK_FD, NS_GET_USERNS);
	if (user_fd < 0 || setns(user_fd, CLONE_NEWUSER) < 0 ||
	    setns(GATEWAY_NETWORK_FD, CLONE_NEWNET) < 0)
		return error_sys(err, "enter the sealed network");
	return 0;
}

static bool prepare_socket(int fd, bool v4, int type)
{
	int level = v4 ? IPPROTO_IP : IPPROTO_IPV6;
	/* Closing it resets a connection, so one that is cut short never looks whole. */
	struct linger abortive = { .l_onoff = 1 };

	/* Or a connection to some port elsewhere would keep a server inside from that port. */
	if (!socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
	    !socket_set(fd, level, v4 ? IP_TRANSPARENT : IPV6_TRANSPARENT, 1))
		return false;
	if (type == SOCK_DGRAM)
		return socket_set(fd, level, v4 ? IP_RECVORIGDSTADDR : IPV6_RECVORIGDSTADDR, 1);
	setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, INSIDE_CONGESTION, strlen(INSIDE_CONGESTION));
	buffers_offer_little(fd);
	/* Urgent data stays in line, so that the reader sees all that will be passed on. */
	return socket_set(fd, SOL_SOCKET, SO_OOBINLINE, 1) &&
	       socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
	       setsockopt(fd, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive) == 0;
}

static int open_socket(int channel_fd, struct endpoint place, int type, struct error *err)
{
	union socket_address address = endpoint_to(place);

	AUTO_FD int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK, 0);
	if (fd < 0 || !prepare_socket(fd, address.any.sa_family == AF_INET, type) ||
	    bind(fd, &address.any, sizeof address) < 0 ||
	    (type == SOCK_STREAM && listen(fd, MAX_STREAMS) < 0))
		return error_sys(err, "listen on port %u", place.port);
	return hand_out(channel_fd, type == SOCK_STREAM ? ROLE_STREAMS : ROLE_DATAGRAMS, fd, err);
}

static int open_family(const struct gateway *g, int channel_fd, const char *text, struct error *err)
{
	struct prefix own;

	prefix_parse(text, &own);
	int result = rtnetlink_claim_all(&own.first, err);
	if (address_family(&own.first) == AF_INET6 && (result == -EACCES || result == -EOPNOTSUPP))
		return 0; /* IPv6 is switched off there, or in the kernel */
	TRY(result);

	TRY(open_socket(channel_fd, (struct endpoint){ own.first, LISTEN_PORT }, SOCK_STREAM, err));
	/* One for each port, since replies must come from it. */
	LIST_EACH(port, g->rules.udp_ports)
		TRY(open_socket(channel_fd, (struct endpoint){ own.first, *port }, SOCK_DGRAM,
				err));
	return open_socket(channel_fd, (struct endpoint){ own.first, PORT_DNS }, SOCK_DGRAM, err);
}

/* The context is left to our exit, since closing its socket waits for the kernel. */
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
			 "nft_reject_inet",
			 (int)strcspn(text, "\n"), text);
}

static int wire(struct gateway *g, int channel_fd, struct error *err)
{
	TRY(enter(err));
	rtnetlink_enlarge_packets();
	TRY(open_family(g, channel_fd, INSIDE_V4, err));
	TRY(open_family(g, channel_fd, INSIDE_V6, err));

	AUTO_FD int refusals_fd = refusals_open(err);
	if (refusals_fd < 0)
		return refusals_fd;
	TRY(hand_out(channel_fd, ROLE_REFUSALS, refusals_fd, err));
	return load_firewall(g, err);
}

static int collect(struct gateway *g, int channel_fd, struct error *err)
{
	static const event_callback_fn servers[] = { [ROLE_STREAMS] = streams_accept,
						     [ROLE_DATAGRAMS] = datagrams_read,
						     [ROLE_REFUSALS] = refusals_read };

	for (;;) {
		struct handover message;
		int fd;

		if (unixsock_receive(channel_fd, &message, sizeof message, &fd, err) <= 0)
			return error_set(
				err, ECHILD,
				"wiring the network broke off; the kernel needs nf_tables");
		if (message.role <= ROLE_FAILED) {
			*err = message.error;
			return -err->code;
		}
		if (message.role == ROLE_REFUSALS)
			g->refusals_fd = fd;
		gateway_watch(g, fd, EV_READ, servers[message.role], g);
	}
}

int inside_open(struct gateway *g, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return error_sys(err, "make a socket pair");
	pid_t pid = fork();
	if (pid == 0) {
		struct handover last = { ROLE_DONE };

		if (wire(g, ends[1], err) < 0)
			last = (struct handover){ ROLE_FAILED, *err };
		unixsock_send(ends[1], &last, sizeof last, -1, err);
		_exit(0);
	}

	int result = pid < 0 ? error_sys(err, "start a process") : 0;
	close(ends[1]);
	result = result ?: collect(g, ends[0], err);
	close(ends[0]);
	close(GATEWAY_NETWORK_FD);
	return result;
}

/*
 * The container's network namespace.
 *
 * An engine adds its interfaces to whichever namespace init is in before `start`.  So init first
 * sets up the sealed namespace, which has only loopback.  It then waits in a second namespace, the
 * decoy, which gets the engine's interfaces, and returns to the sealed one when it is started.
 */
#include <arpa/inet.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/netlink.h"
#include "launch/internal.h"

/* Bounds the netlink requests that an image's /etc/hosts can cause. */
enum { MAX_OWN_ADDRESSES = 16 };

/*
 * With AI_ADDRCONFIG, glibc returns addresses of a family only if the machine has one besides
 * 127.0.0.1 or ::1.  An IPv4 address alone would therefore hide ::1.
 */
static int add_second_addresses(int netlink_fd, struct error *err)
{
	const struct in_addr ipv4 = { htonl(INADDR_LOOPBACK + 1) };
	const struct in6_addr ipv6 = { .s6_addr = { 0xfe, 0x80, [15] = 1 } };

	netlink_loopback_add(netlink_fd, AF_INET6, &ipv6, err); /* the host may have IPv6 off */
	return netlink_loopback_add(netlink_fd, AF_INET, &ipv4, err);
}

int network_prepare(struct child *c, struct error *err)
{
	const struct plan *plan = c->plan;
	struct stat st;

	if (!(plan->created & CLONE_NEWNET) && !plan->sealed_network && !plan->net_devices.count)
		return 0;
	TRY(c->netlink_fd = netlink_open(err));
	if (plan->created & CLONE_NEWNET)
		TRY(netlink_loopback_up(c->netlink_fd, err));
	if (plan->loopback_addresses)
		TRY(add_second_addresses(c->netlink_fd, err));
	if (!plan->sealed_network)
		return 0;

	TRY(c->sealed_fd = netlink_namespace(c->netlink_fd, err));
	if (fstat(c->sealed_fd, &st) < 0)
		return error_sys(err, "identify the network namespace");
	c->sealed_network = st.st_ino;
	if (!plan->decoy_network)
		fd_drop(&c->sealed_fd);
	return 0;
}

int network_decoy(struct child *c, struct error *err)
{
	return c->plan->decoy_network ? namespace_unshare(CLONE_NEWNET, err) : 0;
}

/*
 * Adds the address on a line of /etc/hosts to loopback, if the line lists `name` and the address is
 * not a loopback address already.  Returns whether the line was such a line.
 */
static bool adopt_address(int netlink_fd, char *line, const char *name)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct in6_addr address;

	line[strcspn(line, "#")] = '\0';
	const char *text = strtok_r(line, " \t\r", &line);
	if (!text)
		return false;

	bool listed = false;
	for (const char *word; !listed && (word = strtok_r(line, " \t\r", &line));)
		listed = text_equal(word, name);
	if (!listed || text_starts(text, "127.") || text_equal(text, "::1"))
		return false;

	ARRAY_EACH(family, families)
		if (inet_pton(*family, text, &address) == 1)
			netlink_loopback_add(netlink_fd, *family, &address, &(struct error){ 0 });
	return true;
}

/*
 * Adds the hostname's addresses to loopback.  Programs connect to their own hostname, whose address
 * the engine has assigned in the decoy.
 */
static void adopt_own_addresses(const struct child *c)
{
	char name[HOST_NAME_MAX + 1] = "", *rest = rootfs_read(c, "/etc/hosts");
	int adopted = 0;

	gethostname(name, HOST_NAME_MAX);
	for (char *line; adopted < MAX_OWN_ADDRESSES && (line = strsep(&rest, "\n"));)
		adopted += adopt_address(c->netlink_fd, line, name);
}

int network_seal(struct child *c, struct error *err)
{
	if (!c->plan->decoy_network)
		return 0;

	TRY(creds_set_caps(&c->plan->process.creds, CAP_BIT(CAP_SYS_ADMIN) | CAP_BIT(CAP_NET_ADMIN),
			   err));
	if (setns(c->sealed_fd, CLONE_NEWNET) < 0)
		return error_sys(err, "enter the sealed network");
	adopt_own_addresses(c);
	fd_drop(&c->sealed_fd);
	fd_drop(&c->netlink_fd);
	return 0;
}

/* Sets up the guest's side of the network that microvm/layout.h describes. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <string.h>

#include "base/cleanup.h"
#include "cmd/sbx-microvm-init/internal.h"
#include "microvm/layout.h"

#define DEVICE "eth0"

static struct sockaddr address_of(const char *text)
{
	union {
		struct sockaddr_in ipv4;
		struct sockaddr any;
	} address = { { AF_INET, .sin_addr = { inet_addr(text) } } };

	return address.any;
}

static bool configure_device(int fd)
{
	struct ifreq address = { .ifr_name = DEVICE, .ifr_addr = address_of(MICROVM_ADDRESS) };
	struct ifreq mask = { .ifr_name = DEVICE, .ifr_netmask = address_of(MICROVM_NETMASK) };
	struct ifreq flags = { .ifr_name = DEVICE, .ifr_flags = IFF_UP };
	struct rtentry route = { .rt_dst = address_of("0.0.0.0"),
				 .rt_gateway = address_of(MICROVM_ROUTER),
				 .rt_genmask = address_of("0.0.0.0"),
				 .rt_flags = RTF_UP | RTF_GATEWAY };

	return ioctl(fd, SIOCSIFADDR, &address) == 0 && ioctl(fd, SIOCSIFNETMASK, &mask) == 0 &&
	       ioctl(fd, SIOCSIFFLAGS, &flags) == 0 && ioctl(fd, SIOCADDRT, &route) == 0;
}

int guest_start_network(struct error *err)
{
	static const char config[] = "nameserver " MICROVM_RESOLVER "\n";
	AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (file_write_small(AT_FDCWD, "/sys/class/pci_bus/0000:02/rescan", "1") < 0 ||
	    !configure_device(fd))
		return error_sys(err, "set up the guest's network");
	return file_replace(AT_FDCWD, GUEST_RESOLVER_CONFIG, 0444, config, strlen(config), err);
}

#include "cmd/sbx-egress/names.h"

#include <arpa/nameser.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/gateway.h"

enum { MAX_NAMES = 4096, MAX_LOOKUPS = 256, CACHE_MS = 30000, STACK_BYTES = 512 << 10 };

/*
 * A name's serial number, 1 to LAST_SERIAL, is the last two bytes of its fake address.  There are
 * more serial numbers than slots, so the address of an evicted name is invalid until they wrap.
 * LAST_SERIAL is the largest multiple of MAX_NAMES that fits in two bytes.
 */
enum { LAST_SERIAL = 15 * MAX_NAMES };

struct name {
	char text[RULE_MAX_NAME + 1];
	unsigned serial; /* 0 if the slot is free */
	struct addresses addresses;
	int64_t expiry_ms;
};

/*
 * One call of getaddrinfo(3).  Its thread owns this struct until it writes the pointer to done_fds.
 */
struct lookup {
	char text[RULE_MAX_NAME + 1];
	struct addresses addresses;
	int rcode;
	names_callback *callback; /* NULL for a refresh in the background */
	void *context;
};

static struct name names[MAX_NAMES];
static unsigned last_serial, running_lookups;
static struct prefix fake_range;
static int done_fds[2];

int names_lookup_blocking(const char *name, struct addresses *addresses)
{
	struct addrinfo *found = NULL;
	int result =
		getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);

	if (result != 0)
		return result == EAI_NONAME || result == EAI_NODATA ? ns_r_nxdomain : ns_r_servfail;

	/* Keep half of the slots for the second family, since the first may have no route. */
	addresses->count = 0;
	for (const struct addrinfo *at = found; at && addresses->count < MAX_ADDRESSES;
	     at = at->ai_next)
		if (addresses->count < MAX_ADDRESSES / 2 || at->ai_family != found->ai_family)
			addresses->items[addresses->count++] = endpoint_from(at->ai_addr).address;
	freeaddrinfo(found);
	return ns_r_noerror;
}

static struct name *find_name(const char *text)
{
	ARRAY_EACH(name, names) {
		if (!name->serial)
			break;
		if (text_equal(name->text, text))
			return name;
	}
	return NULL;
}

/* Updates a name's addresses.  A new name takes the oldest slot. */
static struct name *store_name(const char *text, const struct addresses *addresses)
{
	struct name *name = find_name(text);

	if (!name) {
		name = &names[last_serial % MAX_NAMES];
		last_serial = last_serial % LAST_SERIAL + 1;
		name->serial = last_serial;
		snprintf(name->text, sizeof name->text, "%s", text);
	}
	name->addresses = *addresses;
	name->expiry_ms = clock_now_ms() + CACHE_MS;
	return name;
}

static void deliver_address(const struct name *name, names_callback *callback, void *context)
{
	struct address address = fake_range.first;

	address.bytes[14] = (uint8_t)(name->serial >> 8);
	address.bytes[15] = (uint8_t)name->serial;
	callback(context, ns_r_noerror, &address);
}

static void *lookup_thread(void *pointer)
{
	struct lookup *lookup = pointer;

	lookup->rcode = names_lookup_blocking(lookup->text, &lookup->addresses);
	if (write(done_fds[1], &pointer, sizeof pointer) < 0)
		abort();
	return NULL;
}

static void on_lookup_done(int fd, short what, void *unused)
{
	AUTO_FREE void *pointer = NULL;

	(void)what;
	(void)unused;
	if (read(fd, &pointer, sizeof pointer) != sizeof pointer)
		return;
	const struct lookup *lookup = pointer;
	const struct name *name =
		lookup->rcode ? NULL : store_name(lookup->text, &lookup->addresses);

	running_lookups--;
	if (lookup->callback && name)
		deliver_address(name, lookup->callback, lookup->context);
	else if (lookup->callback)
		lookup->callback(lookup->context, lookup->rcode, NULL);
}

static bool begin_lookup(const char *text, names_callback *callback, void *context)
{
	struct lookup *lookup = gateway_allocate(sizeof *lookup);
	pthread_t thread;

	*lookup = (struct lookup){ .callback = callback, .context = context };
	snprintf(lookup->text, sizeof lookup->text, "%s", text);
	if (running_lookups == MAX_LOOKUPS ||
	    pthread_create(&thread, NULL, lookup_thread, lookup) != 0) {
		free(lookup);
		return false;
	}
	pthread_detach(thread);
	running_lookups++;
	return true;
}

/*
 * Returns whether a name is passed to the proxy unresolved, as every explicitly listed name is.  A
 * host behind a proxy often cannot resolve outside names at all.
 */
static bool proxy_resolves(const struct gateway *g, const char *text)
{
	bool listed;

	return g->rules.proxy_host &&
	       egress_decide_name(&g->rules, text, (struct service){ 0 }, &listed) ==
		       DECISION_ALLOWED &&
	       listed;
}

void names_resolve(struct gateway *g, const char *text, names_callback *callback, void *context)
{
	const struct name *name = find_name(text);

	if (proxy_resolves(g, text))
		deliver_address(store_name(text, &(struct addresses){ 0 }), callback, context);
	else if (name && clock_now_ms() < name->expiry_ms)
		deliver_address(name, callback, context);
	else if (!begin_lookup(text, callback, context))
		callback(context, ns_r_servfail, NULL);
}

const char *names_from_fake_address(struct gateway *g, const struct address *fake_address,
				    struct addresses *addresses)
{
	unsigned serial = (unsigned)fake_address->bytes[14] << 8 | fake_address->bytes[15];
	struct name *name = &names[(serial - 1) % MAX_NAMES];

	if (!address_is_fake(fake_address) || !serial || name->serial != serial)
		return NULL;
	/*
	 * Refresh an expired entry here too, for programs that look a name up only once.  The rules
	 * may have changed since, and a name that they refuse must not reach the resolver.
	 */
	if (clock_now_ms() >= name->expiry_ms && !proxy_resolves(g, name->text) &&
	    egress_decide_name(&g->rules, name->text, (struct service){ 0 }, &(bool){ false }) ==
		    DECISION_ALLOWED &&
	    begin_lookup(name->text, NULL /* callback */, NULL))
		name->expiry_ms = clock_now_ms() + CACHE_MS;
	*addresses = name->addresses;
	return name->text;
}

void names_expire_all(void)
{
	for (struct name *name = names; name < names + MAX_NAMES && name->serial; name++)
		name->expiry_ms = 0;
}

int names_start(struct gateway *g, struct error *err)
{
	pthread_attr_t small;

	prefix_parse(FAKE_ADDRESS_RANGE, &fake_range);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	pthread_setattr_default_np(&small);
	if (pipe(done_fds) < 0)
		return error_sys(err, "make a pipe");
	gateway_watch(g, done_fds[0], EV_READ, on_lookup_done, NULL);
	return 0;
}

/* The runtime's side of `sbx-egress`, the program that carries what a profile's rules allow. */
#pragma once

#include "container/monitor_client.h"

/* Returns once it serves the launch's sealed network.  It ends when init or the monitor does. */
int gateway_start(const struct container *c, const struct preparation *prep,
		  const struct launch *launch, struct oversight *oversight, struct error *err);

/* Once init has ended: waits for the gateway, if there is one, and kills it if it lingers. */
void gateway_reap(struct oversight *oversight);

/* For `doctor`: whether a gateway with these rules starts on this host.  Nothing passes it. */
int gateway_try(struct arena *arena, const struct egress *egress, struct error *err);

/* A container that joins another's sealed network gets that one's rules, so they must be its own.
 */
int gateway_check_sibling(const struct runtime *rt, const struct preparation *prep,
			  struct error *err);

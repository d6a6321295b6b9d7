/* Explains a run's network failures to the user: the cause of each, and what would allow it. */
#pragma once

#include "protocol/traffic.h"

#define ADVICE_GATEWAY_DIED                                                                  \
	"the network's gateway, sbx-egress, has died, so all connections fail; this is not " \
	"the command's fault, and a new sandbox or container gets a new gateway"

/* Logs a warning for each refused destination, and one if the gateway has died. */
void advice_log(const struct traffic *traffic);

/* Writes a result's member "advice", with a line for each refused destination, if there is any. */
void advice_put(struct json_writer *out, const struct traffic *traffic);

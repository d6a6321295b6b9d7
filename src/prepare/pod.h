/* Special handling for the containers of a pod, which share one sealed (loopback-only) network. */
#pragma once

#include "prepare/prepare.h"

/*
 * Removes the timeout if this is a pod's pause container, which must outlast the other containers.
 */
void pod_exempt_pause_container(const char *id, struct preparation *prep);

/*
 * Returns whether the network namespace at `path` belongs to a live container.  If so,
 * prep->namespaces then holds that container's sealed network.  The namespace must be open in
 * prep->namespaces already, and must not be the host's.
 *
 * containerd and Podman name the namespace of the pod's first container.  CRI-O always names the
 * namespace that it created for the pod, so each container records which it was asked to join.
 */
bool pod_find_network(const struct runtime *rt, const char *path, struct preparation *prep);

/* Returns whether the planned container joins a sealed network that has a gateway already. */
bool pod_shares_gateway(const struct preparation *prep);

/* Opens the state directory of a live container in the sealed network that this one joins. */
int pod_open_sibling(const struct runtime *rt, const struct preparation *prep, struct error *err);

/*
 * Fails if the container would join another's sealed network with different network rules.  The
 * network has one gateway, so it would get the other's rules in place of its own.
 */
int pod_check_network_rules(const struct runtime *rt, const struct preparation *prep,
			    struct error *err);

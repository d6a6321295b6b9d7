/*
 * Forwards UDP on the ports that the rules list.  A flow is the traffic between one client endpoint
 * and one destination, and each flow gets its own socket outside.
 */
#pragma once

/* Receives one datagram from an inside socket, and answers or forwards it.  A libevent callback. */
void udp_receive(int fd, short what, void *gateway);

/* Closes every flow, and reports its byte counts. */
void udp_close_all(void);

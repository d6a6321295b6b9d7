libsbx_a_SOURCES += \
	src/egress/address.c src/egress/address.h \
	src/egress/egress.c src/egress/egress.h \
	src/egress/event.h \
	src/egress/judge.c src/egress/judge.h \
	src/egress/rule.c src/egress/rule.h

// Count sends its arguments to a server of its own, which counts them.
package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(listener net.Listener) {
	connection := must(listener.Accept())
	defer connection.Close()
	line := must(bufio.NewReader(connection).ReadString('\n'))
	fmt.Fprintln(connection, len(strings.Fields(line)), "words")
}

func main() {
	listener := must(net.Listen("tcp", "localhost:0"))
	go serve(listener)
	connection := must(net.Dial("tcp", listener.Addr().String()))
	fmt.Fprintln(connection, strings.Join(os.Args[1:], " "))
	must(io.Copy(os.Stdout, connection))
}

// Conda prints the folder of a conda-forge package, such as mysql=5.7.20, and installs it if need be.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/binwake/binwake/tests/server"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: conda PACKAGE=VERSION")
	}
	dir, err := server.Conda(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}

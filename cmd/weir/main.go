// Weir runs stream pipelines. See "weir help".
package main

import (
	"os"

	"github.com/weir/weir/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }

// A program that holds Go's runtime, and little else.
package main

import (
	"fmt"
	"os"
)

func main() { fmt.Println(os.Args) }

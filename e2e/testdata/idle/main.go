// Command idle is all that the tests' images hold. It prints its build, and waits.
package main

import (
	"fmt"
	"os"
	"time"
)

func main() {
	fmt.Println("this is build", os.Getenv("BUILD"))
	time.Sleep(time.Hour)
}

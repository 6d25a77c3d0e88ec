package main

import (
	"fmt"
	"os"
	"runtime"
)

var block []byte

func main() {
	var count int
	fmt.Scan(&count)
	result := make(chan int)
	go func() {
		runtime.LockOSThread()
		sum := 0
		for ; count > 0; count-- {
			block = make([]byte, 40000)
			sum += len(block)
		}
		result <- sum
	}()
	fmt.Println(<-result)
	fmt.Fprintln(os.Stderr, "finished")
}

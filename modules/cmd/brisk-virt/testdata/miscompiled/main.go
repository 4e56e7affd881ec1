// Command miscompiled prints [42 42] if the compiler is right.
package main

import "fmt"

//go:noinline
func collect(count int) ([]int, bool) {
	var numbers []int
	add := func() bool {
		for range count {
			numbers = append(numbers, 42)
		}
		return true
	}
	return numbers, add()
}

//go:noinline
func overwriteTheStack() int {
	var frame [256]int
	for i := range frame {
		frame[i] = -1
	}
	return frame[len(fmt.Sprint(1))]
}

func main() {
	numbers, _ := collect(2)
	overwriteTheStack()
	fmt.Println(numbers)
}

package turn

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTurnsGoInTheOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(1)
		endFirst := q.Take()
		var order []int
		for i := range 3 {
			go func() {
				end := q.Take()
				order = append(order, i)
				end()
			}()
			synctest.Wait()
		}
		if len(order) != 0 {
			t.Fatalf("%v did not wait", order)
		}
		endFirst()
		synctest.Wait()
		if !slices.Equal(order, []int{0, 1, 2}) {
			t.Errorf("got %v", order)
		}
	})
}

func TestATurnThatGoesAheadWaitsForOneOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(1)
		endFirst := q.Take()
		var order []int
		for i, take := range []func() func(){q.Take, q.Take, q.Take, q.TakeAhead, q.TakeAhead} {
			go func() {
				end := take()
				order = append(order, i)
				end()
			}()
			synctest.Wait()
		}
		endFirst()
		synctest.Wait()
		if !slices.Equal(order, []int{0, 3, 4, 1, 2}) {
			t.Errorf("got %v", order)
		}
	})
}

func TestAnOverdueTurnPassesOnOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := newQueue(1), time.Now()
		endOverdue := q.Take()
		q.Take()
		endOverdue()
		q.Take()()
		if waited := time.Since(start); waited != 2*longest {
			t.Errorf("two overdue turns took %s", waited)
		}
	})
}

package placement

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestAPlanIsEvenAndFinal(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		brokers := 1 + random.IntN(6)
		racks := Racks{}
		for id := range int32(brokers) {
			racks[id] = ""
		}
		topics := make([]Topic, 1+random.IntN(5))
		for i := range topics {
			topics[i].Replication = 1 + random.IntN(min(3, brokers))
			for range 1 + random.IntN(12) {
				topics[i].Replicas = append(topics[i].Replicas, []int32{random.Int32N(int32(min(2, brokers)))})
			}
		}
		plan := Plan(racks, topics)
		for i, partitions := range plan {
			held, led := make([]int, brokers), make([]int, brokers)
			for _, replicas := range partitions {
				if len(slices.Compact(slices.Sorted(slices.Values(replicas)))) != topics[i].Replication {
					t.Fatalf("seed %d: a partition is on %v", seed, replicas)
				}
				led[replicas[0]]++
				for _, broker := range replicas {
					held[broker]++
				}
			}
			if slices.Max(held)-slices.Min(held) > 1 || slices.Max(led)-slices.Min(led) > 1 {
				t.Fatalf("seed %d: the brokers hold %v and lead %v", seed, held, led)
			}
			topics[i].Replicas = partitions
		}
		if again := Plan(racks, topics); !reflect.DeepEqual(again, plan) {
			t.Fatalf("seed %d: %v becomes %v", seed, plan, again)
		}
	}
}

func TestReplicasGoToOtherRacksAndAreNeverFewer(t *testing.T) {
	racks := Racks{1: "a", 2: "a", 3: "a", 4: "b"}
	plan := Plan(racks, []Topic{{[][]int32{{1}, {1}, {2}, {3}}, 2}, {[][]int32{{1, 2, 4}}, 1}})
	for _, replicas := range plan[0] {
		if !slices.Contains(replicas, 4) {
			t.Errorf("%v is in one rack", replicas)
		}
	}
	if len(plan[1][0]) != 3 {
		t.Errorf("three replicas became %v", plan[1][0])
	}
}

package scramble

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	// longestTime is 838:59:59, the greatest value of MySQL's TIME.
	longestTime = 839*60*60 - 1
	// MySQL's TIMESTAMP begins at the second after midnight on the first day of 1970, and ends on 19 January 2038,
	// before 03:14:08.
	firstYear, lastYear, lastDay, lastDaySeconds = 1970, 2038, 19, 1 << 31 % secondsPerDay
)

var (
	momentForm = regexp.MustCompile(`^(\d{4,7})-(\d\d)-(\d\d)(?: (\d\d:[\d:.]+))?( BC)?$`)
	clockForm  = regexp.MustCompile(`^(\d{2,3}):([0-5]\d):([0-5]\d)(?:\.(\d+))?$`)
)

// moment gives a date another day of its year, whatever its time. Midnight stays, so a date masks as its first moment does.
func (p permuter) moment(text string) (string, bool) {
	parts := momentForm.FindStringSubmatch(text)
	if parts == nil {
		return text, strings.HasSuffix(text, "infinity")
	}
	year, month, day, clock, era := atoi(parts[1]), atoi(parts[2]), atoi(parts[3]), parts[4], parts[5]
	month, day, ok := p.day(year, month, day, era)
	date := fmt.Sprintf("%s-%02d-%02d", parts[1], month, day)
	if clock == "" || !ok {
		return date + era, ok
	}
	var limits []int64
	if year == lastYear && month == 1 && day == lastDay {
		limits = append(limits, lastDaySeconds)
	}
	clock, ok = p.seconds(clock, "moment"+p.masked(text[:len(date)], date), limits...)
	return date + " " + clock + era, ok
}

func (p permuter) day(year, month, day int, era string) (_, _ int, ok bool) {
	tweak := fmt.Sprint("day", year, era)
	switch { // MySQL takes a zero for what is not known
	case month == 0 || month > 12:
		return 0, 0, month == 0 && day == 0
	case day == 0:
		return p.between(1, 13, month, tweak), 0, true
	case era != "":
		year = 1 - year
	case year == 0: // to MySQL, that is no leap year
		year = 1
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if date.Day() != day {
		return 0, 0, false
	}
	n := date.YearDay()
	low, high := 1, time.Date(year, time.December, 31, 0, 0, 0, 0, time.UTC).YearDay()+1
	switch {
	case year == firstYear && n == 1, year == lastYear && n == lastDay:
		return month, day, true
	case year == firstYear:
		low = 2
	case year == lastYear && n < lastDay:
		high = lastDay
	case year == lastYear:
		low = lastDay + 1
	}
	date = time.Date(year, time.January, p.between(low, high, n, tweak), 0, 0, 0, 0, time.UTC)
	return int(date.Month()), date.Day(), true
}

// clock keeps a time's sign, and whether it is a time of day.
func (p permuter) clock(text string) (string, bool) {
	sign, magnitude := cutSign(text)
	magnitude, ok := p.seconds(magnitude, "clock"+sign)
	return sign + magnitude, ok
}

// seconds permutes a time with its fraction. It passes neither a type's limit nor any of the given ones.
func (p permuter) seconds(text, tweak string, limits ...int64) (string, bool) {
	parts := clockForm.FindStringSubmatch(text)
	if parts == nil {
		return "", false
	}
	n := big.NewInt(int64(atoi(parts[1])*60*60 + atoi(parts[2])*60 + atoi(parts[3])))
	if n.Int64() > longestTime {
		return "", false
	}
	var cuts []*big.Int
	for _, limit := range append(limits, 1, secondsPerDay, secondsPerDay+1, longestTime) {
		cuts = append(cuts, big.NewInt(limit))
	}
	all := band{new(big.Int), big.NewInt(longestTime + 1)}
	fraction := p.withFraction(all.cut(n, cuts), n, parts[4], tweak)
	s := n.Int64()
	return fmt.Sprintf("%02d:%02d:%02d%s", s/60/60, s/60%60, s%60, fraction), true
}

// atoi is for digits that an expression has matched.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

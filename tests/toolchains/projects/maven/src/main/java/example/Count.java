package example;

import java.util.Arrays;

/** Counts its arguments. */
public class Count {
    static long count(String... texts) {
        return Arrays.stream(texts).parallel().filter(text -> !text.isEmpty()).count();
    }

    public static void main(String[] args) {
        System.out.println(count(args) + " words");
    }
}

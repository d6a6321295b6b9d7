package example;

import org.junit.Assert;
import org.junit.Test;

public class CountTest {
    @Test
    public void emptyTextsAreNotWords() {
        Assert.assertEquals(2, Count.count("a", "", "b"));
    }
}
